"use strict";
// The rule table and the map. Data only ever reaches the page as text nodes.
const PAGE = 25;
const FIGURES = ["records", "support", "confidence", "lift", "holdout"];
const find = (selector) => document.querySelector(selector);
const rules = JSON.parse(find("#rule-data")?.textContent ?? "[]");
const byId = new Map(rules.map((rule) => [rule.rule_id, rule]));
const count = (number) => number.toLocaleString("en");
const percent = (share) => (share === null ? "" : `${(100 * share).toPrecision(share < 0.1 ? 2 : 3)}%`);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function row(rule) {
  const items = (names) => element("td", "", ...names.flatMap((name) => [element("span", "item", name), " "]));
  const figures = [count(rule.count), percent(rule.support), percent(rule.confidence), rule.lift.toFixed(2), percent(rule.holdout)];
  const numbers = figures.map((figure, n) => Object.assign(element("td", "n", figure), { title: FIGURES[n] }));
  const rival = byId.get(rule.reason?.split(" ").at(-1));
  const verdict = rival ? `no better than {${rival.antecedent.join(", ")}}` : (rule.reason ?? rule.verdict);
  const made = element("tr", "rule", items(rule.antecedent), items(rule.consequent), ...numbers, element("td", rule.verdict, verdict));
  made.title = rule.rule_id;
  return made;
}

function setUpTable(form) {
  let length = PAGE;
  let ordered = rules;
  function draw() {
    const words = form.words.value.toLowerCase().split(/\s+/);
    const matching = ordered.filter(
      (rule) =>
        (!form.verdict.value || rule.verdict === form.verdict.value) &&
        rule.confidence >= form.confidence.value / 100 &&
        rule.lift >= form.lift.value &&
        words.every((word) => [rule.rule_id.startsWith(word) && word.length > 5 ? word : "", ...rule.antecedent, ...rule.consequent].join(" ").toLowerCase().includes(word)),
    );
    find("#rules tbody").replaceChildren(...matching.slice(0, length).map(row));
    find("#rule-count").textContent = `Showing ${count(Math.min(length, matching.length))} of ${count(matching.length)} that match.`;
    find("#more-rules").hidden = length >= matching.length;
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => ((length = PAGE), draw()));
  find("#more-rules").addEventListener("click", () => ((length *= 4), draw()));
  for (const button of document.querySelectorAll("#rules th button")) {
    button.addEventListener("click", () => {
      const [heading, key] = [button.parentElement, button.dataset.key];
      const way = (heading.ariaSort ?? (heading.className ? "ascending" : "descending")) === "ascending" ? -1 : 1;
      for (const other of heading.parentElement.children) other.ariaSort = null;
      heading.ariaSort = way > 0 ? "ascending" : "descending";
      ordered = [...rules].sort((a, b) => way * (heading.className ? a[key] - b[key] : String(a[key]).localeCompare(b[key])));
      draw();
    });
  }
  draw();
}

function showTheme(cluster) {
  const entry = find(`#clusters [data-cluster="${cluster}"]`);
  const own = rules.filter((rule) => rule.cluster === Number(cluster)).slice(0, PAGE);
  for (const part of document.querySelectorAll("[data-cluster]")) part.classList.toggle("chosen", part.dataset.cluster === cluster);
  find("#theme h3").textContent = `${entry.querySelector("button").textContent}: ${own.length} of ${count(Number(entry.dataset.size))} rules`;
  find("#theme tbody").replaceChildren(...own.map(row));
  find("#theme").hidden = false;
  find("#theme h3").scrollIntoView({ block: "nearest" });
}

if (find("#rule-filter")) setUpTable(find("#rule-filter"));
for (const part of document.querySelectorAll("[data-cluster]")) part.addEventListener("click", () => showTheme(part.dataset.cluster));
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => (part.open = true)));

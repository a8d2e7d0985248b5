// The table of rules, and each finding's related rules. rule_table.py packs the data, and it only ever reaches the
// page as text nodes. A rule is known by its position, and the address holds the filter.
const FIRST_PAGE = 20;
const MOST_RELATED = 5;
const ID_LENGTH = 16;
const LONGEST_DESCRIPTION = 60;
const RULES_ANCHOR = "#section-rules";
const WORD_CHARACTER = "[[\\p{L}\\p{N}]--\\p{Script=Han}]"; // Chinese has no spaces between its words

const formatCount = (number) => number.toLocaleString("en");
const formatShare = (share) => `${(100 * share).toPrecision(share < 0.1 ? 2 : 3)}%`;
const fill = (sentence, values) => sentence.replace(/\{(\w+)\}/g, (_, name) => values[name]);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function addressOf(filter) {
  const query = new URLSearchParams(Object.entries(filter).filter(([, value]) => value)).toString();
  return query ? `${RULES_ANCHOR}?${query}` : RULES_ANCHOR;
}

async function unpack(text) {
  const compressed = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const size = bytes.length / 4;
  return new Uint32Array(size).map(
    (_, n) => bytes[n] | (bytes[size + n] << 8) | (bytes[2 * size + n] << 16) | (bytes[3 * size + n] << 24),
  );
}

class Rules {
  static async load() {
    const data = readJson("#rule-data");
    const unpacking = Object.entries(data.columns).map(async ([name, text]) => [name, await unpack(text)]);
    return new Rules(data, Object.fromEntries(await Promise.all(unpacking)));
  }

  constructor({ ids, items, verdicts, reasons }, columns) {
    Object.assign(this, { ids, items, verdicts, reasons, columns, words: readJson("#rule-words") });
    this.all = columns.count.map((_, rule) => rule);
    this.starts = new Uint32Array(columns.lengths.length + 1);
    columns.lengths.forEach((length, side) => (this.starts[side + 1] = this.starts[side] + length));
    this.findings = document.querySelectorAll(".finding").length;
  }

  // The numbers of a side's items. The antecedents come first, and then the consequents.
  side(number) {
    return this.columns.items.subarray(this.starts[number], this.starts[number + 1]);
  }

  antecedent(rule) {
    return this.side(rule);
  }

  consequent(rule) {
    return this.side(this.all.length + rule);
  }

  id(rule) {
    return this.ids.slice(ID_LENGTH * rule, ID_LENGTH * (rule + 1));
  }

  // A test of whether some item on a rule's side is wanted. It runs for every rule, so it makes no arrays.
  holding(side, isWanted) {
    const wanted = this.items.map(isWanted);
    const offset = side === "consequent" ? this.all.length : 0;
    return (rule) => {
      for (let n = this.starts[offset + rule]; n < this.starts[offset + rule + 1]; n++) {
        if (wanted[this.columns.items[n]]) return true;
      }
      return false;
    };
  }

  // The test for one field of the filter.
  test(field, value) {
    const { verdict, theme, confidence, lift } = this.columns;
    switch (field) {
      case "outcome":
        return this.holding("consequent", ({ item, columns }) => item === value || columns.includes(value));
      case "column":
        return this.holding("antecedent", ({ columns }) => columns.includes(value));
      case "verdict":
        return (rule) => this.verdicts[verdict[rule]] === value;
      case "theme":
        return (rule) => theme[rule] === Number(value);
      case "confidence":
        return (rule) => confidence[rule] / 100 >= Number(value);
      case "lift":
        return (rule) => lift[rule] / 1000 >= Number(value);
      case "words": {
        const tests = value.split(/\s+/).filter(Boolean).map((word) => this.mentioning(word));
        return (rule) => tests.every((test) => test(rule));
      }
    }
  }

  mentioning(word) {
    const escaped = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const isWordCharacter = (character) => new RegExp(WORD_CHARACTER, "v").test(character);
    const before = isWordCharacter(word.at(0)) ? `(?<!${WORD_CHARACTER})` : "";
    const after = isWordCharacter(word.at(-1)) ? `(?!${WORD_CHARACTER})` : "";
    const pattern = new RegExp(before + escaped + after, "iv");
    const hasWord = ({ item, name, description }) => pattern.test([item, name, description].join(" "));
    const [inAntecedent, inConsequent] = [this.holding("antecedent", hasWord), this.holding("consequent", hasWord)];
    const mayBeId = /^[0-9a-f]{6,}$/.test(word);
    return (rule) => inAntecedent(rule) || inConsequent(rule) || (mayBeId && this.id(rule).startsWith(word));
  }

  matching(filter, among = this.all) {
    const given = Object.entries(filter).filter(([, value]) => value);
    return given.reduce((rules, [field, value]) => rules.filter(this.test(field, value)), among);
  }

  // For a menu of the filter: by each of its values, how many of some rules have it.
  tally(field, rules) {
    const counts = new Map();
    const add = (value) => counts.set(value, (counts.get(value) ?? 0) + 1);
    for (const rule of rules) {
      if (field === "verdict") add(this.verdicts[this.columns.verdict[rule]]);
      if (field === "theme" && this.columns.theme[rule]) add(String(this.columns.theme[rule]));
      if (field === "outcome") this.consequent(rule).forEach((item) => add(this.items[item].item));
      if (field === "column") this.columnsOf(rule).forEach(add);
    }
    return counts;
  }

  columnsOf(rule) {
    const columns = [];
    for (let n = this.starts[rule]; n < this.starts[rule + 1]; n++) {
      for (const column of this.items[this.columns.items[n]].columns) if (!columns.includes(column)) columns.push(column);
    }
    return columns;
  }

  names(items) {
    return Array.from(items, (item) => this.items[item].item).join(", ");
  }

  row(rule) {
    const { count, support, confidence, lift, holdout } = this.columns;
    const figures = [
      formatCount(count[rule]),
      formatShare(support[rule] / 1e6),
      formatShare((confidence[rule] + 0.5) / 1e4), // they were rounded down
      ((lift[rule] + 0.5) / 1000).toFixed(2),
      holdout[rule] ? formatShare((holdout[rule] - 1) / 1000) : "",
    ];
    const side = (items) => element("td", { className: "wide" }, ...Array.from(items, (item) => this.chip(item)));
    const numbers = figures.map((figure) => element("td", { className: "n" }, figure));
    const cells = [side(this.antecedent(rule)), side(this.consequent(rule)), ...numbers, this.verdict(rule)];
    return element("tr", { title: this.id(rule) }, ...cells);
  }

  chip(number) {
    const { item, name, description } = this.items[number];
    const chip = element("span", { className: "item" }, name ? `${name} (${item})` : item);
    if (description) chip.append(" ", element("small", { title: description }, shortened(description)));
    return chip;
  }

  verdict(rule) {
    const verdict = this.verdicts[this.columns.verdict[rule]];
    const reason = this.reasons[this.columns.reason[rule]];
    const cell = element("td", { className: verdict }, this.words.verdicts[verdict]);
    const parent = this.columns.parents[rule];
    const conditions = parent && this.names(this.antecedent(parent - 1));
    if (reason) cell.append(element("small", {}, parent ? fill(this.words.parent, { conditions }) : this.words.reasons[reason]));
    if (rule < this.findings) {
      const link = element("a", { href: `#finding-${rule + 1}` }, fill(this.words.finding, { rank: rule + 1 }));
      cell.append(element("small", {}, link));
    }
    return cell;
  }
}

function shortened(description) {
  return description.length > LONGEST_DESCRIPTION ? `${description.slice(0, LONGEST_DESCRIPTION).trimEnd()}…` : description;
}

class RuleTable {
  constructor(rules) {
    this.rules = rules;
    this.ordered = rules.all;
    this.form = document.querySelector("#rule-filter");
    this.table = document.querySelector("#rules");
    this.more = document.querySelector("#more-rules");
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", (event) => this.edited(event.target));
    this.more.addEventListener("click", () => this.show(4 * this.length));
    for (const button of this.table.querySelectorAll("th button")) {
      button.addEventListener("click", () => this.sortBy(button.dataset.key, button.parentElement));
    }
    addEventListener("hashchange", () => this.followAddress());
    this.followAddress();
  }

  followAddress() {
    const query = new URLSearchParams(location.hash.startsWith(`${RULES_ANCHOR}?`) ? location.hash.split("?")[1] : "");
    const filter = Object.fromEntries([...this.form.elements].map(({ name }) => [name, query.get(name) ?? ""]));
    this.lastEdited = null;
    if (this.filter && addressOf(filter) === addressOf(this.filter)) return;
    for (const input of this.form.querySelectorAll("input")) input.value = filter[input.name];
    this.apply(filter);
  }

  // Each choice is a step for Back, but the letters of one word are not.
  edited(control) {
    const filter = { ...this.filter, [control.name]: control.value };
    const isTyping = control === this.lastEdited && control.tagName === "INPUT";
    history[isTyping ? "replaceState" : "pushState"](null, "", addressOf(filter));
    this.lastEdited = control;
    this.apply(filter);
  }

  apply(filter) {
    this.filter = filter;
    for (const menu of this.form.querySelectorAll("select")) this.fillMenu(menu);
    document.querySelector("#clear-filter").hidden = addressOf(filter) === RULES_ANCHOR;
    this.show(FIRST_PAGE);
  }

  // Each choice has the number of rules that it would give, with the other filters as they are.
  fillMenu(menu) {
    const { rules, filter } = this;
    const [field, chosen] = [menu.name, filter[menu.name]];
    const others = rules.matching({ ...filter, [field]: "" });
    const counts = rules.tally(field, others);
    if (chosen) counts.set(chosen, rules.matching({ [field]: chosen }, others).length);
    const values = [...counts.keys()].sort(new Intl.Collator(undefined, { numeric: true }).compare);
    const options = values.map((value) => new Option(`${this.label(field, value)} (${formatCount(counts.get(value))})`, value));
    menu.replaceChildren(new Option(rules.words.any, ""), ...options);
    menu.value = chosen;
  }

  label(field, value) {
    const { words, items } = this.rules;
    if (field === "verdict") return words.verdicts[value] ?? value;
    if (field === "theme") return `${value}. ${words.themes[value - 1] ?? ""}`;
    this.byName ??= new Map(items.map((item) => [item.item, item]));
    const { name, description } = this.byName.get(value) ?? {};
    return [value, name, description && shortened(description)].filter(Boolean).join(" · ");
  }

  show(length) {
    const { rules } = this;
    const matching = rules.matching(this.filter, this.ordered);
    const shown = matching.subarray(0, length);
    this.length = length;
    this.table.tBodies[0].replaceChildren(...Array.from(shown, (rule) => rules.row(rule)));
    labelCells(this.table);
    const isUntouched = matching === rules.all;
    document.querySelector("#rule-count").textContent = fill(isUntouched ? rules.words.countAll : rules.words.count, {
      matching: formatCount(matching.length),
      total: formatCount(rules.all.length),
      shown: formatCount(shown.length),
    });
    this.more.hidden = shown.length === matching.length;
  }

  // Numbers start with the largest, and text with A.
  sortBy(key, heading) {
    const { rules } = this;
    const isText = key === "antecedent" || key === "consequent";
    const rises = heading.ariaSort ? heading.ariaSort === "descending" : isText || key === "verdict";
    for (const other of heading.parentElement.children) other.ariaSort = null;
    heading.ariaSort = rises ? "ascending" : "descending";
    const values = isText ? Array.from(rules.all, (rule) => rules.names(rules[key](rule))) : rules.columns[key];
    const direction = rises ? 1 : -1;
    this.ordered = rules.all.toSorted((a, b) => direction * ((values[a] > values[b]) - (values[a] < values[b])) || a - b);
    this.show(FIRST_PAGE);
  }
}

// The best rules that conclude what a finding does, from one of its columns.
function showRelated(rules, holder) {
  const { outcome, rank } = holder.dataset;
  const sameOutcome = rules.matching({ outcome });
  const columns = rules.columnsOf(rank - 1);
  const sharesColumn = rules.holding("antecedent", (item) => item.columns.some((column) => columns.includes(column)));
  const related = sameOutcome.filter((rule) => rule !== rank - 1 && sharesColumn(rule)).subarray(0, MOST_RELATED);
  if (!related.length) return;
  const headings = Array.from(document.querySelectorAll("#rules th"), (heading) => element("th", {}, heading.textContent));
  const body = element("tbody", {}, ...Array.from(related, (rule) => rules.row(rule)));
  const table = element("table", { className: "rules" }, element("thead", {}, element("tr", {}, ...headings)), body);
  const links = columns.map((column) => {
    const count = formatCount(rules.matching({ column }, sameOutcome).length);
    return element("a", { href: addressOf({ outcome, column }) }, fill(rules.words.relatedBy, { column, count }));
  });
  holder.append(table, element("p", { className: "links" }, ...links));
  labelCells(table);
  holder.hidden = false;
}

async function setUpRules() {
  if (!document.querySelector("#rule-data")) return;
  const rules = await Rules.load();
  new RuleTable(rules);
  for (const holder of document.querySelectorAll(".related")) showRelated(rules, holder);
}

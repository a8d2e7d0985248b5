// Tables on a phone, links into folded parts, and printing.

// On a phone a row is a card, in which each cell shows its heading. A heading is aligned as its cells are.
function labelCells(table) {
  const headings = table.tHead?.rows[0].cells ?? [];
  for (const cell of table.querySelectorAll("tbody td")) {
    const heading = headings[cell.cellIndex];
    cell.dataset.label = heading?.textContent ?? "";
    if (cell.classList.contains("n")) heading?.classList.add("n");
  }
}

function followLink() {
  const target = document.getElementById(location.hash.slice(1).split("?")[0]);
  const evidence = target?.querySelector(":scope > .evidence");
  if (evidence) evidence.open = true;
  target?.scrollIntoView();
}

// A chart is drawn to a width, so the page takes the paper's width before the browser lays it out for print.
function setUpPrinting() {
  let unfolded = [];
  const drawAll = (selector) => document.querySelectorAll(selector).forEach(draw);
  addEventListener("beforeprint", () => {
    unfolded = document.querySelectorAll("details:not([open])");
    unfolded.forEach((part) => (part.open = true));
    document.documentElement.classList.add("paper");
    drawAll(".chart");
  });
  addEventListener("afterprint", () => {
    unfolded.forEach((part) => (part.open = false));
    document.documentElement.classList.remove("paper");
  });
}

document.querySelectorAll("table").forEach(labelCells);
setUpCharts();
setUpPrinting();
setUpRules().then(() => {
  addEventListener("hashchange", followLink);
  followLink();
  document.body.ariaBusy = "false";
});

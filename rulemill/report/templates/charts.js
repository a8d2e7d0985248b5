"use strict";
// Each chart is drawn by plotly.js when it nears the screen, and again when its width changes.
const readJson = (selector, within = document) => JSON.parse(within.querySelector(selector).textContent);
const CHART_STYLE = readJson("#chart-style");

function draw(chart) {
  const width = chart.clientWidth;
  if (!chart.checkVisibility() || width === chart.layout?.width) return;
  const isNew = !chart.layout;
  const { data, layout } = readJson("script", chart.parentElement);
  Plotly.react(chart, data, { ...layout, width, template: CHART_STYLE }, { displayModeBar: false });
  // A point whose customdata is an anchor leads there.
  if (isNew) chart.on("plotly_click", ({ points: [{ customdata }] }) => customdata?.[0] === "#" && (location.hash = customdata));
}

function setUpCharts() {
  const resizing = new ResizeObserver((entries) => entries.forEach(({ target }) => draw(target)));
  const nearing = new IntersectionObserver(
    (entries) => entries.forEach(({ target, isIntersecting }) => resizing[isIntersecting ? "observe" : "unobserve"](target)),
    { rootMargin: "300px" },
  );
  for (const chart of document.querySelectorAll(".chart")) nearing.observe(chart);
}

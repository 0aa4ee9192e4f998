// Draws each chart from the figure that its element holds as JSON.
"use strict";

const axis = {
  automargin: true,
  fixedrange: true, // so that a finger on a chart scrolls the page
  gridcolor: "#e9ecf1",
  zeroline: false,
  zerolinecolor: "#566173",
  ticklabelstandoff: 6,
  title: { standoff: 8, font: { size: 12, color: "#566173" } },
};
const template = {
  data: { scatter: [{ hoverinfo: "text" }], bar: [{ hoverinfo: "text" }] },
  layout: {
    margin: { l: 8, r: 16, t: 12, b: 40 },
    xaxis: axis,
    yaxis: axis,
    hovermode: "closest",
    hoverlabel: { namelength: -1 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  },
};
const figures = new Map(
  [...document.querySelectorAll(".chart")].map((chart) => [chart, chart.textContent]),
);

function draw() {
  for (const [chart, json] of figures) {
    const width = chart.clientWidth;
    if (chart.closest("details:not([open])") || chart.layout?.width === width) continue;
    const { data, layout } = JSON.parse(json);
    for (const trace of data) {
      // A matrix keeps its colours where its figures would be too small to read.
      if (trace.type === "heatmap" && width < 180 + 42 * trace.z.length) delete trace.texttemplate;
    }
    const font = {
      family: getComputedStyle(chart).fontFamily,
      size: width < 400 ? 10 : 12,
      color: "#1b2330",
    };
    Plotly.newPlot(chart, data, { ...layout, width, font, template }, { displayModeBar: false });
  }
}

function setPrinting(printing) {
  document.querySelector("main").classList.toggle("printing", printing);
  draw();
}

draw();
addEventListener("resize", draw);
addEventListener("toggle", draw, true);
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));

// Draws what templates/figures.html wrote, with Plotly, in the page's own colours.
"use strict";

(() => {
  // Mid-tones that stand out on both light and dark pages. Series also differ in their marks.
  const SERIES = ["#2a78d6", "#e8710a", "#1a9e77", "#c2509e", "#8a6fdf", "#b8960c", "#d64545", "#2aa6b8"];
  const MARKS = ["circle", "square", "diamond", "triangle-up", "x", "triangle-down"];
  const CONFIG = {
    responsive: true,
    displaylogo: false,
    showSendToCloud: false,
    modeBarButtonsToRemove: ["select2d", "lasso2d", "autoScale2d", "sendChartToCloud"],
  };

  const colourOf = (index) => SERIES[index] ?? `hsl(${Math.round((index * 137.5) % 360)}, 60%, ${index % 2 ? 42 : 60}%)`;
  const isText = (values) => values.some((value) => typeof value === "string");
  const isDate = (values) => values.every((value) => /^\d{4}-\d\d-\d\d/.test(value));
  const dataOf = (element) => JSON.parse(element.querySelector("script[type='application/json']").textContent);

  // Plotly reads tags and links in labels, and labels can be team names.
  const plain = (value) =>
    typeof value === "string" ? value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;") : value;

  function rowsByGroup(groups) {
    const rows = new Map();
    groups.forEach((group, row) => (rows.get(group) ?? rows.set(group, []).get(group)).push(row));
    return [...rows];
  }

  function theme(element) {
    // The variables may be light-dark() pairs, which only a real property resolves.
    const probe = element.appendChild(document.createElement("span"));
    const [text, muted, line, surface] = ["text", "muted", "line", "surface"].map((name) => {
      probe.style.color = `var(--${name})`;
      return getComputedStyle(probe).color;
    });
    probe.remove();
    return {
      layout: {
        font: { family: getComputedStyle(element).fontFamily, size: 12, color: text },
        paper_bgcolor: "rgba(0,0,0,0)",
        plot_bgcolor: "rgba(0,0,0,0)",
        margin: { t: 24, r: 12, b: 44, l: 56 },
        modebar: { bgcolor: "rgba(0,0,0,0)", color: muted, activecolor: text },
        hoverlabel: { bgcolor: surface, bordercolor: line, font: { color: text } },
      },
      axis: (title, more) => ({
        title: { text: plain(title), standoff: 8 },
        color: muted,
        gridcolor: line,
        zerolinecolor: line,
        automargin: true,
        ...more,
      }),
    };
  }

  function describeRows(figure) {
    const shown = (value) => (typeof value === "number" ? Number(value.toPrecision(5)) : plain(value ?? "–"));
    const columns = Object.entries(figure.columns).slice(0, 12);
    return figure.columns[figure.x].map((_, row) =>
      columns.map(([name, values]) => `${plain(name)}: ${shown(values[row])}`).join("<br>"),
    );
  }

  const colourBar = (title) => ({ title: { text: plain(title), side: "right" }, thickness: 12, outlinewidth: 0 });

  function tracesOf(figure) {
    const column = (name) => figure.columns[name].map(plain);
    const common = { x: column(figure.x), hovertext: describeRows(figure), hoverinfo: "text" };
    if (figure.kind === "heatmap") {
      const colours = { z: column(figure.colour), colorscale: "Viridis", colorbar: colourBar(figure.colour) };
      return [{ ...common, ...colours, type: "heatmap", y: column(figure.y[0]), hoverongaps: false }];
    }
    return figure.y.map((name, index) => {
      const trace = { ...common, name: plain(name), y: column(name), marker: { color: colourOf(index) } };
      if (figure.kind === "bar") return { ...trace, type: "bar" };
      Object.assign(trace.marker, { symbol: MARKS[index % MARKS.length], size: figure.kind === "line" ? 6 : 11 });
      if (figure.kind === "scatter" && figure.colour && !isText(figure.columns[figure.colour])) {
        Object.assign(trace.marker, { color: column(figure.colour), colorscale: "Viridis", colorbar: colourBar(figure.colour) });
        trace.marker.line = { color: "#888", width: 1 };
      }
      return { ...trace, type: "scatter", mode: figure.kind === "line" ? "lines+markers" : "markers" };
    });
  }

  function drawFigure(element) {
    const figure = dataOf(element);
    const { layout, axis } = theme(element);
    const [x, y] = [figure.columns[figure.x], figure.columns[figure.y[0]]];
    const xaxis = axis(figure.x, { type: isText(x) ? (isDate(x) ? "date" : "category") : figure.log_x ? "log" : "linear" });
    const yaxis = axis(figure.y_label || (figure.y.length === 1 ? figure.y[0] : ""));
    if (figure.log_x) xaxis.minorloglabels = "complete";
    if (figure.log_x && Math.max(...x) > 1000 * Math.min(...x)) xaxis.dtick = 1; // more labels would overlap
    if (figure.kind === "bar" && x.length <= 25) xaxis.type = "category";
    if (figure.kind === "heatmap") {
      Object.assign(xaxis, { showgrid: false, zeroline: false, constrain: "domain" });
      Object.assign(yaxis, { showgrid: false, zeroline: false, constrain: "domain" });
      if (isText(x)) xaxis.type = "category";
      if (isText(y)) Object.assign(yaxis, { type: "category", autorange: "reversed" });
      else if (figure.x.endsWith("(cm)") && figure.y[0].endsWith("(cm)")) yaxis.scaleanchor = "x";
    }
    const legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom" };
    const whole = { ...layout, xaxis, yaxis, legend, showlegend: figure.y.length > 1 };
    return Plotly.react(element.querySelector(".plot"), tracesOf(figure), whole, CONFIG);
  }

  function drawEvent(element) {
    const event = dataOf(element);
    const { layout, axis } = theme(element);
    const plot = element.querySelector(".plot");
    const view = element.querySelector("[aria-pressed='true']").dataset.view;
    const solid = view === "3d";
    const coordinates = solid ? "zxy" : view; // the beam runs level, as detectors are drawn
    const most = event.energy.reduce((a, b) => Math.max(a, b), 0) || 1;
    const scale = Math.min(1, plot.clientWidth / 700) * (solid ? 1.4 : 1);

    const traces = rowsByGroup(event.group).map(([group, rows], index) => ({
      type: solid ? "scatter3d" : "scatter",
      mode: "markers",
      name: plain(group),
      ...Object.fromEntries([...coordinates].map((name, place) => ["xyz"[place], rows.map((row) => event[name][row])])),
      hovertext: rows.map((row) => `${plain(group)}<br>${event.energy[row]} GeV<br>${event.x[row]}, ${event.y[row]}, ${event.z[row]} cm`),
      hoverinfo: "text",
      marker: {
        color: colourOf(index),
        size: rows.map((row) => scale * (3 + 15 * Math.sqrt(Math.max(0, event.energy[row]) / most))),
        opacity: 0.75,
        line: { width: 0 },
      },
    }));

    const axes = Object.fromEntries([...coordinates].map((name, place) => [`${"xyz"[place]}axis`, axis(`${name} (cm)`)]));
    if (view === "xy") axes.yaxis.scaleanchor = "x";
    const scene = { ...axes, aspectmode: "data", camera: { eye: { x: -2.2, y: -1.7, z: 0.8 } } };
    const space = solid ? { scene, margin: { t: 0, r: 0, b: 0, l: 0 } } : axes;
    const narrow = plot.clientWidth < 500;
    const legend = { itemsizing: "constant", y: 0.93, ...(narrow && { orientation: "h", y: 1, yanchor: "bottom" }) };
    const showlegend = !narrow || traces.length <= 4;
    return Plotly.react(plot, traces, { ...layout, ...space, legend, showlegend, uirevision: view }, CONFIG);
  }

  function draw(wanted) {
    [...document.querySelectorAll("[data-figure]")].filter(wanted).forEach(drawFigure);
    [...document.querySelectorAll("[data-event-display]")].filter(wanted).forEach(drawEvent);
  }

  // A page calls this again after it swaps in new figures.
  window.drawFigures = () => draw((element) => !element.querySelector(".js-plotly-plot"));

  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-event-display] [data-view]");
    if (!button) return;
    for (const other of button.parentElement.children) other.setAttribute("aria-pressed", other === button);
    drawEvent(button.closest("[data-event-display]"));
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw(() => true));
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", window.drawFigures);
  else window.drawFigures();
})();

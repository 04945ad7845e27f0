// The report's page, before and after its data.
#pragma once

#include <string_view>

namespace warpline {

inline constexpr std::string_view report_page_start = R"page(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Warpline report</title>
<style>
  body { font: 15px/1.45 system-ui, sans-serif; color: #1c2128; background: #fff; max-width: 1000px; margin: 2em auto;
         padding: 0 1em; overflow-wrap: anywhere; }
  h2 { border-bottom: 1px solid #d0d7de; margin-top: 1.8em; }
  h3 { margin: 1.3em 0 .4em; font-size: 1em; }
  svg { max-width: 100%; height: auto; font-size: 12px; display: block; }
  .scroll { overflow-x: auto; }
  table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
  td, th { padding: 2px 10px 2px 0; text-align: left; vertical-align: top; border-bottom: 1px solid #eaeef2; }
  th, .figures td { white-space: nowrap; }
  label { margin-right: 1.2em; }
  select { max-width: 24em; }
  .legend span { margin-right: 1.1em; display: inline-block; font-size: 13px; }
  .legend i { display: inline-block; width: .8em; height: .8em; margin-right: .35em; }
  .bars { display: grid; grid-template-columns: fit-content(40%) 1fr max-content; gap: 3px 10px; font-size: 13px; }
  .bar { display: flex; }
  .slider { position: relative; width: fit-content; min-width: 50%; margin-top: .5em; }
  .slider img { display: block; width: 100%; background: #000; }
  .slider img + img { position: absolute; top: 0; }
  .slider hr { position: absolute; top: 0; height: 100%; margin: 0; border: 0; border-left: 2px solid #fff; }
  .slider input { position: absolute; inset: 0; width: 100%; height: 100%; margin: 0; opacity: 0; cursor: ew-resize; }
  .slider:focus-within { outline: 2px solid #0072b2; }
</style>
<body>
<noscript>This report is drawn by a script that it holds.</noscript>
<script id="data" type="application/json">)page";

inline constexpr std::string_view report_page_end = R"page(</script>
<script>
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const palette = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#7a5195", "#8c6d31", "#444444",
                 "#a6b727", "#ef5675", "#17becf"];
const colorOf = index => palette[index] ?? `hsl(${index * 137.5} 55% ${index % 2 ? 35 : 72}%)`;
const unique = list => [...new Set(list)];
const short = value => typeof value === "number" ? String(Number(value.toPrecision(4))) : String(value ?? "");

// Children that are not nodes become text.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child !== null) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const titled = (title, ...parts) => [html("h3", {}, title), parts];

function table(header, rows, kind = "figures") {
  return html("div", {class: "scroll"}, html("table", {class: kind},
    header && html("tr", {}, header.map(name => html("th", {}, name))),
    rows.map(row => html("tr", {}, row.map((cell, i) => html(header || i ? "td" : "th", {}, cell))))));
}

const legend = names => html("div", {class: "legend"}, names.map((name, i) =>
  html("span", {}, html("i", {style: `background: ${colorOf(i)}`}), name)));

function chooser(label, names, chosen, changed) {
  const select = html("select", {}, names.map(name => html("option", {}, name)));
  select.selectedIndex = chosen;
  select.onchange = changed;
  return [html("label", {}, label + " ", select), select];
}

function graph(outline) {
  const nodes = new Map(), rows = [], width = 124, height = 40;
  for (const part of outline.split("; ")) {
    const [, name, type, list] = part.match(/^(.*?)=(.*)\((.*)\)$/) ?? [];
    if (name === undefined) continue;
    const sources = list ? list.split(",") : [];
    const column = sources.reduce((most, source) => Math.max(most, (nodes.get(source)?.column ?? -1) + 1), 0);
    rows[column] = (rows[column] ?? 0) + 1;
    nodes.set(name, {name, type, sources, column, x: 4 + column * (width + 36), y: 22 + (rows[column] - 1) * 64});
  }
  const edges = [...nodes.values()].flatMap(to => to.sources.map(source => {
    const from = nodes.get(source.replace(/^~/, ""));
    if (!from) return null;
    const [x, y, end] = [from.x + width, from.y + height / 2, to.y + height / 2];
    const lift = to.column - from.column === 1 ? 0 : 48;
    return svg("path", {d: `M${x} ${y} C${x + 30} ${y - lift} ${to.x - 30} ${end - lift} ${to.x} ${end}`, fill: "none",
                        stroke: "#8c959f", "stroke-dasharray": source.startsWith("~") ? "4 3" : "none"});
  }));
  const boxes = [...nodes.values()].map(({name, type, x, y}) => svg("g", {"text-anchor": "middle", class: "node"},
    svg("rect", {x, y, width, height, rx: 6, fill: "#eef5fb", stroke: "#0072b2"}),
    svg("text", {x: x + width / 2, y: y + 17, "font-weight": 600}, name),
    svg("text", {x: x + width / 2, y: y + 32, fill: "#57606a"}, type)));
  const size = [rows.length * (width + 36), 6 + 64 * Math.max(0, ...rows)];
  return titled("Graph", svg("svg", {viewBox: `0 0 ${size[0]} ${size[1]}`, width: size[0]}, edges, boxes));
}

function stageBars(rows) {
  rows = rows.filter(row => row.stages);
  const stages = unique(rows.flatMap(row => Object.keys(row.stages)));
  const total = row => Object.values(row.stages).reduce((sum, seconds) => sum + seconds, 0);
  const longest = rows.reduce((most, row) => Math.max(most, total(row)), 0);
  return titled("Stages, each timed alone, and the whole frame", legend(stages), html("div", {class: "bars"},
    rows.map(row => [
      html("div", {}, row.name),
      html("div", {class: "bar"}, stages.map((stage, i) => Object.hasOwn(row.stages, stage) ? html("div", {
        style: `width: ${100 * row.stages[stage] / longest}%; background: ${colorOf(i)}`,
        title: `${stage}: ${short(1e3 * row.stages[stage])} ms`}) : null)),
      html("div", {}, `${short(1e3 * row.seconds)} ms`)])));
}

const measures = [
  ["time, ms", row => 1e3 * row.seconds], ["spread, %", row => 100 * row.spread], ["FLIP", row => row.flip],
  ["SSIM", row => row.ssim], ["PSNR, dB", row => row.psnr === null ? Infinity : row.psnr],
  ["peak memory, MB", row => row.peak_memory / 1e6], ["scratch, MB", row => row.scratch / 1e6],
  ["moved, MB", row => row.bytes / 1e6], ["of bandwidth, %", row => 100 * row.bandwidth_share]];
const isKnown = value => value !== undefined && !Number.isNaN(value);
const measuresOf = rows => measures.filter(([, of]) => rows.some(row => isKnown(of(row))));

function figures(rows) {
  const columns = measuresOf(rows);
  return table(["", ...columns.map(([name]) => name)], rows.map(row => row.error ? [row.name, "failed: " + row.error] :
    [row.name, ...columns.map(([, of]) => isKnown(of(row)) ? short(of(row)) : "")]));
}

// Logarithmic if the values span over a decade, and a list of names if they are not numbers.
function scale(values, from, to) {
  const place = share => from + (to - from) * share;
  if (!values.every(value => typeof value === "number")) {
    const ticks = unique(values);
    return {ticks, named: true, at: value => place((ticks.indexOf(value) + 0.5) / ticks.length)};
  }
  let low = Math.min(...values), high = Math.max(...values);
  if (low > 0 && high / low > 12) {
    const ticks = [], steps = high / low > 1e3 ? [1] : [1, 2, 5];
    [low, high] = [low / 1.2, high * 1.2];
    for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; ++power) {
      ticks.push(...steps.map(step => step * 10 ** power).filter(tick => tick >= low && tick <= high));
    }
    return {ticks, at: value => place(Math.log(value / low) / Math.log(high / low))};
  }
  low = Math.min(low, 0);
  const span = high - low || 1, unit = 10 ** Math.floor(Math.log10(span / 5));
  const step = unit * [1, 2, 5, 10].find(factor => span / (unit * factor) <= 7);
  const first = Math.floor(low / step), count = Math.max(1, Math.ceil(high / step) - first);
  return {ticks: Array.from({length: count + 1}, (_, i) => (first + i) * step),
          at: value => place((value / step - first) / count)};
}

function plot(points, axes, [xName, xOf], [yName, yOf]) {
  const usable = value => isKnown(value) && value !== Infinity;
  points = points.filter(point => usable(xOf(point)) && usable(yOf(point)));
  if (!points.length) return html("p", {}, "No point has both values.");
  const x = scale(points.map(xOf), 70, 930), y = scale(points.map(yOf), 330, 12);
  let others = axes.filter(axis => axis !== xName);
  // Against a measure, a line joins the points that differ only in the last axis.
  if (others.length === axes.length && axes.length > 1) others = axes.slice(0, -1);
  const seriesOf = point => others.map(axis => `${axis}=${point.values[axis]}`).join(" ");
  const names = unique(points.map(seriesOf));
  const grid = {stroke: "#eaeef2"}, middle = {"text-anchor": "middle"};
  return [others.length ? legend(names) : null, svg("svg", {viewBox: "0 0 960 380", class: "plot"},
    x.ticks.map((tick, i) => [svg("path", {d: `M${x.at(tick)} 12 V330`, ...grid}),
      svg("text", {x: x.at(tick), y: 346 + (x.named ? i % 2 * 14 : 0), ...middle}, short(tick))]),
    y.ticks.map(tick => [svg("path", {d: `M70 ${y.at(tick)} H930`, ...grid}),
                         svg("text", {x: 62, y: y.at(tick) + 4, "text-anchor": "end"}, short(tick))]),
    svg("text", {x: 500, y: 376, ...middle}, xName),
    svg("text", {transform: "translate(12 171) rotate(-90)", ...middle}, yName),
    names.map((name, i) => {
      const own = points.filter(point => seriesOf(point) === name)
        .map(point => ({point, cx: x.at(xOf(point)), cy: y.at(yOf(point))})).sort((a, b) => a.cx - b.cx);
      return [svg("polyline", {points: own.map(({cx, cy}) => `${cx},${cy}`).join(" "), fill: "none",
                               stroke: colorOf(i), "stroke-width": x.named ? 0 : 1.5}),
              own.map(({point, cx, cy}) => svg("circle", {cx, cy, r: 4, fill: colorOf(i)},
                svg("title", {}, `${point.name}: ${short(xOf(point))}, ${short(yOf(point))}`)))];
    }))];
}

function plots({axes, points}) {
  points = points.filter(point => !point.error);
  const stages = unique(points.flatMap(point => Object.keys(point.stages)));
  const choices = [...axes.map(axis => [axis, point => point.values[axis]]), ...measuresOf(points),
                   ...stages.map(stage => [stage + ", ms", point => 1e3 * point.stages[stage]])];
  const names = choices.map(([name]) => name);
  const make = (xName, yName) => {
    const area = html("div");
    const draw = () => area.replaceChildren(html("div", {},
      plot(points, axes, choices[across.selectedIndex], choices[up.selectedIndex])));
    const [upLabel, up] = chooser("Plot", names, names.indexOf(yName), draw);
    const [acrossLabel, across] = chooser("against", names, names.indexOf(xName), draw);
    draw();
    return html("div", {}, html("p", {}, upLabel, acrossLabel), area);
  };
  if (!points.length || !axes.length) return null;
  const variety = axis => unique(points.map(point => point.values[axis]).filter(Number.isFinite)).length;
  const longest = axes.reduce((best, axis) => variety(axis) > variety(best) ? axis : best);
  return [make(longest, "time, ms"), names.includes("FLIP") ? make("time, ms", "FLIP") : null];
}

function slider(pictures) {
  if (!pictures.length) return null;
  const images = [html("img", {alt: "left picture"}), html("img", {alt: "right picture"})], line = html("hr");
  const range = html("input", {type: "range", min: 0, max: 100, step: 0.5, value: 50, "aria-label": "divider"});
  const move = () => {
    images[1].style.clipPath = `inset(0 0 0 ${range.value}%)`;
    line.style.left = `${range.value}%`;
  };
  const show = () => sides.forEach(([, select], i) => images[i].src = pictures[select.selectedIndex].url);
  const sides = ["Left", "Right"].map((label, i) =>
    chooser(label, pictures.map(({name}) => name), Math.min(i, pictures.length - 1), show));
  range.oninput = move;
  move();
  show();
  return titled("Pictures: drag to compare", sides.map(([label]) => label),
                html("div", {class: "slider"}, images, line, range));
}

function sweepPictures({points, images}) {
  const references = unique(points.map(point => point.reference).filter(Boolean));
  return [...references.map(file => [file, references.length === 1 ? "reference" :
                                           "reference of " + points.find(point => point.reference === file).name]),
          ...points.map(point => [point.picture, point.name])]
    .filter(([file]) => Object.hasOwn(images, file)).map(([file, name]) => ({name, url: images[file]}));
}

function section(part) {
  const {about, graph: outline, ...context} = part.context, rows = part.points ?? part.cases;
  const facts = Object.entries(context).map(([key, value]) =>
    [key, typeof value === "string" ? value : JSON.stringify(value)]);
  return html("section", {}, html("h2", {}, part.file), about ? html("p", {}, about) : null,
    outline ? graph(String(outline)) : null, part.points ? [plots(part), slider(sweepPictures(part))] : null,
    rows ? [stageBars(rows), titled("Figures", figures(rows)), titled("Provenance", table(null, facts, "facts"))] : null);
}

function overview(benchmarks) {
  if (benchmarks.length < 2) return null;
  const rows = benchmarks.flatMap(part => part.cases.map(row => ({...row, name: `${part.file}: ${row.name}`})));
  return html("section", {}, html("h2", {}, "Benchmarks side by side"), stageBars(rows));
}

function gallery(pictures) {
  if (!pictures.length) return null;
  const compared = pictures.filter(picture => picture.difference);
  const differences = compared.map(({name, difference}) => ({name: "difference of " + name, url: difference}));
  return html("section", {}, html("h2", {}, "Pictures"), slider([...pictures, ...differences]),
    compared.length ? titled("Against " + pictures[0].name, figures(compared)) : null);
}

document.title = data.title;
fill(document.body, {}, [html("h1", {}, data.title), gallery(data.pictures),
                         overview(data.sections.filter(part => part.cases)), data.sections.map(section)]);
</script>
</html>
)page";

}  // namespace warpline

// The slider's SVG charts. slider.py prepends this file to slider.js.
const PADDING = { left: 62, right: 16, top: 10, bottom: 24 }
const VALUE_AXIS_WIDTH = 74
const NOISY_SHARE = 0.03 // Below this part of the x axis, only the first line sets the y range.

const clamp = (value, min, max) => Math.min(Math.max(value, min), max)
const formatPercent = value => `${+(100 * value).toPrecision(6)}%`.replace("-", "−")
const compactNumber = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 })

function appendSvgElement(parent, tag, attributes, textContent = "") {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag))
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value)
  element.textContent = textContent
  return element
}

/** Return round ticks that span min to max in about maxCount steps or fewer. */
function computeTicks(min, max, maxCount) {
  const minStep = (max - min) / maxCount
  const magnitude = 10 ** Math.floor(Math.log10(minStep))
  const step = [1, 2, 5, 10].map(factor => factor * magnitude).find(step => step >= minStep * 0.999)
  const firstMultiple = Math.floor(min / step + 1e-9)
  return Array.from({ length: Math.ceil(max / step - 1e-9) - firstMultiple + 1 }, (_, index) => (firstMultiple + index) * step)
}

/** Clear svg and draw its grid and axes. Return the scales, and functions that draw in data coordinates. */
function drawAxes(svg, { left, maxX, xTicks, yTicks, formatY, yTitle }) {
  const { width, height } = svg.getBoundingClientRect()
  const [min, max] = [yTicks[0], yTicks.at(-1)]
  const plotHeight = height - PADDING.top - PADDING.bottom
  const scaleX = x => left + x / maxX * (width - left - PADDING.right)
  const scaleY = y => PADDING.top + (max - clamp(y, min, max)) / (max - min) * plotHeight
  const toPoints = (xs, ys) =>
    xs.flatMap((x, index) => ys[index] === null ? [] : [`${scaleX(x).toFixed(1)},${scaleY(ys[index]).toFixed(1)}`])
  const toPathData = points => points.length ? `M${points.join("L")}` : ""
  const drawPath = (className, points) => appendSvgElement(svg, "path", { class: className, d: toPathData(points) })

  svg.replaceChildren()
  for (const tick of yTicks) {
    drawPath("grid", toPoints([0, maxX], [tick, tick]))
    appendSvgElement(svg, "text", { x: left - 7, y: scaleY(tick) + 4, "text-anchor": "end" }, formatY(tick))
  }
  for (const [x, label] of xTicks) appendSvgElement(svg, "text", { x: scaleX(x), y: height - 5, "text-anchor": "middle" }, label)
  const titlePosition = { x: -PADDING.top - plotHeight / 2, y: 12, transform: "rotate(-90)", "text-anchor": "middle" }
  appendSvgElement(svg, "text", { class: "axis-title", ...titlePosition }, yTitle)
  return { scaleX, scaleY, toPoints, toPathData, drawPath, min, max }
}

/** Draw return against share bought. Return a function that moves the markers to the threshold at an index. */
function drawReturnChart(svg, { lines, margin, y_title, suggested_index }) {
  const { shares, values } = lines[0]
  const maxShare = shares.at(-1)
  const visibleValues = lines.flatMap((line, lineIndex) => line.values.filter((value, index) =>
    value !== null && (lineIndex === 0 || line.shares[index] >= NOISY_SHARE * maxShare)))
  const shareTicks = computeTicks(0, maxShare, clamp(Math.floor(svg.clientWidth / 60), 5, 10))
  const { scaleX, scaleY, toPoints, drawPath, min, max } = drawAxes(svg, {
    left: PADDING.left,
    maxX: maxShare,
    xTicks: shareTicks.filter(tick => tick <= maxShare + 1e-9).map(tick => [tick, formatPercent(tick)]),
    yTicks: computeTicks(Math.min(0, ...visibleValues), Math.max(0.01, ...visibleValues) * 1.04, 8),
    formatY: formatPercent,
    yTitle: y_title,
  })
  if (margin) {
    const getBandEdge = sign => toPoints(shares, values.map((value, index) => value === null ? null : value + sign * margin[index]))
    drawPath("confidence-band", [...getBandEdge(1), ...getBandEdge(-1).toReversed()])
  }
  for (const line of lines.toReversed())
    drawPath(line.css_class, toPoints(line.shares, line.values.map(value => value < min || value > max ? null : value)))

  if (suggested_index !== null) {
    const share = shares[suggested_index]
    const side = share > 0.7 * maxShare ? -1 : 1
    drawPath("suggested", toPoints([share, share], [min, max]))
    const position = { x: scaleX(share) + 6 * side, y: PADDING.top + 13, "text-anchor": side > 0 ? "start" : "end" }
    appendSvgElement(svg, "text", position, "Suggested M")
  }
  const crosshair = drawPath("crosshair", [])
  const markers = lines.filter(line => line.has_marker).map(line =>
    ({ line, circle: appendSvgElement(svg, "circle", { class: `${line.css_class}-marker`, r: 7 }) }))
  return index => {
    const x = scaleX(shares[index])
    crosshair.setAttribute("d", `M${x},${scaleY(max)}V${scaleY(min)}`)
    for (const { line, circle } of markers)
      circle.setAttribute("transform", line.values[index] === null ? "scale(0)" : `translate(${x},${scaleY(line.values[index])})`)
  }
}

/** Draw the account's value by month. Return a function that shows the account of the threshold at an index. */
function drawValueChart(svg, { months, series, purchase_month_count, currency_prefix }) {
  let [min, max] = [Infinity, -Infinity]
  for (const value of series.flatMap(({ rows }) => rows.flat())) [min, max] = [Math.min(min, value), Math.max(max, value)]
  const monthIndices = months.map((_, index) => index)
  const januaries = monthIndices.filter(index => months[index].endsWith("-01"))
  const yearStep = Math.ceil(januaries.length / Math.max(svg.clientWidth / 70, 1))
  const axes = drawAxes(svg, {
    left: VALUE_AXIS_WIDTH,
    maxX: months.length - 1,
    xTicks: januaries.filter((_, index) => index % yearStep === 0).map(index => [index, months[index].slice(0, 4)]),
    yTicks: computeTicks(min, Math.max(max, 1.01 * min), 6),
    formatY: value => currency_prefix + compactNumber.format(value).replace("K", "k"),
    yTitle: "Value plus payouts",
  })
  const { toPoints, toPathData, drawPath } = axes
  const [start, end] = [purchase_month_count - 1, months.length - 1]
  drawPath("run-off", toPoints([start, end, end, start], [axes.min, axes.min, axes.max, axes.max]))
  const paths = series.toReversed().map(({ css_class, rows }) => ({ rows, path: drawPath(css_class, []) }))
  return index => {
    for (const { rows, path } of paths) path.setAttribute("d", toPathData(toPoints(monthIndices, rows[index] ?? rows[0])))
  }
}

function drawLegend(container, lines) {
  container.querySelector(".legend").replaceChildren(...lines.map(line => {
    const item = document.createElement("span")
    appendSvgElement(appendSvgElement(item, "svg", {}), "path", { class: line.css_class, d: "M0,4H22" })
    item.append(line.name)
    return item
  }))
}

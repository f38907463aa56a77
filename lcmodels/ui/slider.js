// The threshold slider. Dragging updates only the charts and the figures; Python receives the threshold on release.
const KEY_STEPS = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1, PageUp: 20, PageDown: -20, Home: -Infinity, End: Infinity }
const MIN_TOUCH_DRAG_PX = 10
const LOCAL_PRIORITY_MS = 1500 // How long a local move takes precedence over a stale index from Python.

function createFigureView(figure) {
  const [container, label, line, value, unit, note] = ["div", "span", "p", "b", "i", "small"].map(tag => document.createElement(tag))
  line.append(value, unit)
  container.append(label, line, note)
  unit.textContent = figure.unit
  label.textContent = figure.label
  value.dataset.show = figure.name
  container.className = `${figure.name}-figure`
  return { figure, container, value, note }
}

export default function render({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".threshold")
  const [returnPanel, valuePanel] = root.querySelector(".charts").children
  const [svg, valueSvg] = [returnPanel, valuePanel].map(panel => panel.querySelector(":scope > svg"))
  const input = root.querySelector("input")
  const { shares } = data.lines[0]

  // The state is stored on the element, because Streamlit calls render again after every rerun.
  const state = root.sliderState ??= { movedAt: -Infinity }
  const isSameCurve = String(state.thresholds) === String(data.thresholds)
  const hasLocalPriority = state.isDragging || performance.now() - state.movedAt < LOCAL_PRIORITY_MS
  if (!isSameCurve || !hasLocalPriority) state.index = data.index
  if (data.index === state.index) state.movedAt = -Infinity
  state.thresholds = data.thresholds

  const views = data.figures.map(createFigureView)
  root.style.setProperty("--model-color", data.color)
  root.querySelector(".figures").replaceChildren(...views.map(view => view.container))
  root.querySelector(".scope").textContent = data.title
  input.max = shares.at(-1)
  valuePanel.hidden = !data.value_chart
  for (const [panel, lines, title] of [
    [returnPanel, data.lines, data.x_title],
    [valuePanel, data.value_chart?.series ?? [], data.value_chart?.x_title],
  ]) {
    drawLegend(panel, lines)
    panel.querySelector(".title").textContent = title
  }
  const drawCharts = () => [drawReturnChart(svg, data), ...data.value_chart ? [drawValueChart(valueSvg, data.value_chart)] : []]
  let chartUpdaters = drawCharts()

  function updateDisplay() {
    for (const { figure, value, note } of views) {
      value.textContent = figure.values[state.index]
      note.textContent = figure.notes[state.index]
    }
    for (const updateChart of chartUpdaters) updateChart(state.index)
    input.value = shares[state.index]
    input.setAttribute("aria-valuetext", views.map(({ figure, value }) => `${figure.label} ${value.textContent}`).join(", "))
  }
  function moveToIndex(index) {
    state.index = clamp(index, 0, data.thresholds.length - 1)
    state.movedAt = performance.now()
    updateDisplay()
  }
  function moveToShare(share) {
    const distances = shares.map(candidate => Math.abs(candidate - share))
    moveToIndex(distances.indexOf(Math.min(...distances)))
  }
  function moveToPointer({ clientX }) {
    const { left, width } = svg.getBoundingClientRect()
    moveToShare(shares.at(-1) * (clientX - left - PADDING.left) / (width - PADDING.left - PADDING.right))
  }
  function startDrag({ clientX }) {
    Object.assign(state, { isDragging: true, startIndex: state.index, startX: clientX })
  }
  function commitThreshold() {
    state.isDragging = false
    setTriggerValue("threshold", data.thresholds[state.index])
  }
  // A touch may be the start of a scroll, so it moves the marker only after horizontal movement or on release.
  const isDragGesture = ({ pointerType, clientX }) => pointerType !== "touch" || Math.abs(clientX - state.startX) > MIN_TOUCH_DRAG_PX

  svg.onpointerdown = event => {
    startDrag(event)
    svg.setPointerCapture(event.pointerId)
    if (isDragGesture(event)) moveToPointer(event)
  }
  svg.onpointermove = event => {
    if (!state.isDragging || !isDragGesture(event)) return
    state.startX = Infinity // Every later move of this pointer counts as a drag.
    moveToPointer(event)
  }
  svg.onpointerup = event => {
    if (!state.isDragging) return
    moveToPointer(event)
    commitThreshold()
  }
  // The browser cancels the pointer when the gesture becomes a scroll.
  svg.onpointercancel = input.onpointercancel = () => {
    state.isDragging = false
    moveToIndex(state.startIndex)
  }
  input.onpointerdown = startDrag
  input.onpointerup = commitThreshold
  input.oninput = () => {
    moveToShare(input.valueAsNumber)
    if (!state.isDragging) commitThreshold()
  }
  input.onkeydown = event => {
    if (!Object.hasOwn(KEY_STEPS, event.key)) return
    event.preventDefault()
    moveToIndex(state.index + KEY_STEPS[event.key])
  }
  input.onkeyup = ({ key }) => {
    if (Object.hasOwn(KEY_STEPS, key)) commitThreshold()
  }

  state.resizeObserver?.disconnect()
  state.resizeObserver = new ResizeObserver(() => {
    chartUpdaters = drawCharts()
    updateDisplay()
  })
  state.resizeObserver.observe(svg)
  updateDisplay()
  return () => state.resizeObserver.disconnect()
}

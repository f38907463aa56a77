// Browser-side behavior of every page: the URL, downloads, reconnects, and scrolling messages into view.
const MAX_CLICK_MOVEMENT_PX = 8

// Blurring an input reruns the page, which can move or replace a button between pointerdown and pointerup.
function recoverInterruptedClicks() {
  let press
  addEventListener("pointerdown", ({ target, button, x, y }) => {
    const element = button === 0 && target.closest?.(".stButton button")
    const keyClass = element && element.closest(".stElementContainer").classList.values().find(name => name.startsWith("st-key-"))
    press = element && { element, keyClass, x, y }
  })
  addEventListener("pointerup", ({ target, x, y }) => {
    if (!press || press.element.contains(target) || Math.hypot(x - press.x, y - press.y) > MAX_CLICK_MOVEMENT_PX) return
    const button = press.element.isConnected ? press.element : document.querySelector(`.${press.keyClass} button`)
    button?.click()
  })
}

// Streamlit does not send an out-of-range number, so a download would be built from the previous value.
function blockDownloadsOnInvalidInput() {
  addEventListener("click", event => {
    if (!event.target.closest?.("[class*='st-key-download-'] button")) return
    const invalidInput = [...document.querySelectorAll(".stNumberInput input")].find(
      ({ validity }) => validity.rangeUnderflow || validity.rangeOverflow || validity.badInput)
    if (!invalidInput) return
    event.stopPropagation()
    invalidInput.reportValidity()
  }, { capture: true })
}

function scrollNewMessagesIntoView() {
  new MutationObserver(() => {
    for (const message of document.querySelectorAll("[class*='st-key-message-']:not([data-seen])")) {
      if (!message.textContent) continue
      message.dataset.seen = true
      message.scrollIntoView({ block: "nearest" })
    }
  }).observe(document.body, { childList: true, subtree: true })
}

// A reconnect can start a new session, which has no widget callbacks until the page has run once and would drop a
// change. Request that run, and block input from the disconnect until it ends.
function rerunOnReconnect() {
  const app = document.querySelector("[data-test-connection-state]")
  let wasConnected = true
  new MutationObserver(() => {
    const isConnected = app.dataset.testConnectionState === "CONNECTED"
    const content = document.querySelector("[data-testid=stMainBlockContainer]")
    if (!isConnected) content.inert = true
    else if (!wasConnected) window.lcmodelsRequestRerun()
    else if (app.dataset.testScriptState === "notRunning") content.inert = false
    wasConnected = isConnected
  }).observe(app, { attributeFilter: ["data-test-connection-state", "data-test-script-state"] })
}

export default function render({ data, setTriggerValue }) {
  window.lcmodelsRequestRerun = () => setTriggerValue("reconnect", true)
  if (!window.lcmodelsFetchedUrls) {
    rerunOnReconnect()
    recoverInterruptedClicks()
    blockDownloadsOnInvalidInput()
    scrollNewMessagesIntoView()
  }
  const fetchedUrls = window.lcmodelsFetchedUrls ??= new Set()
  // st.query_params would push a history entry on every page, which breaks the Back button.
  history.replaceState(history.state, "", `?tab=${data.tab}`)
  for (const href of data.downloads.filter(href => !fetchedUrls.has(href))) {
    fetchedUrls.add(href)
    Object.assign(document.createElement("a"), { href, download: "" }).click()
  }
}

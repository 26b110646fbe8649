// Elements, words for numbers, and the tooltip. Text enters the page only as `textContent`.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const number = (value) => value.toLocaleString("en");
const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
const percent = (part, whole) => (whole ? `${((100 * part) / whole).toFixed(0)}%` : "–");
const share = (fraction) => `${100 * fraction}%`;
const scoreText = (score) => score.toFixed(Math.max(3, `${score}`.length - 2));

function add(parent, tag, className, style = {}, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.className = className;
  child.textContent = text;
  Object.assign(child.style, style);
  return child;
}

// A path in the unit square, stretched over the parent. The origin is at the bottom left.
function addPath(parent, className, commands) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = parent.appendChild(make("svg"));
  svg.setAttribute("class", className);
  svg.setAttribute("viewBox", "0 0 1 1");
  svg.setAttribute("preserveAspectRatio", "none");
  const path = svg.appendChild(make("path"));
  path.setAttribute("transform", "matrix(1 0 0 -1 0 1)");
  path.setAttribute("d", commands);
}

// Such as 1:05, or 2:01:05.3 with one digit.
function clock(seconds, digits = 0) {
  const rounded = Number(seconds.toFixed(digits));
  const minutes = Math.floor(rounded / 60);
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? 3 + digits : 2, "0");
  if (minutes < 60) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${`${minutes % 60}`.padStart(2, "0")}:${rest}`;
}

// `describe` takes how far to the right the pointer is, from 0 to 1, and the event.
function addTip(element, describe) {
  const tip = byId("tip");
  element.onpointermove = (event) => {
    tip.textContent = describe(fractionAt(element, event), event);
    tip.hidden = false;
    const left = Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20);
    tip.style.left = `${Math.max(4, left)}px`;
    tip.style.top = `${event.clientY - tip.offsetHeight - 10}px`;
  };
  element.onpointerleave = () => (tip.hidden = true);
}

function fractionAt(element, event) {
  const { left, width } = element.getBoundingClientRect();
  return Math.min(Math.max((event.clientX - left) / width, 0), 1 - 1e-9);
}

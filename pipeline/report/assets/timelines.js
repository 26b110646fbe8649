// A sampled video: its filmstrip, lanes of segments and links.

const ZOOM_FACTOR = 4;
const LEAST_SECONDS_IN_VIEW = 30;
const PIXELS_PER_TICK = 90;
const SEGMENTS_AT_ONCE = 10_000;

// Each gives a function that shows a slider's stop. A browser would take a minute to draw every
// segment of many long videos, so after the first few, a video is drawn only while it is near.
function videoTimelines(cards) {
  let segments = 0;
  return cards.map((card, index) => {
    const video = data.videos[index];
    const lanes = [video.truth, video.labels, video.detections];
    segments += sum(lanes.map((lane) => lane?.segments.length ?? 0));
    const draw = () => videoTimeline(card, video);
    return segments <= SEGMENTS_AT_ONCE ? draw() : whileNear(card, draw);
  });
}

function whileNear(element, draw) {
  let show, latest, isNear;
  const update = (stop) => {
    latest = stop;
    if (isNear) (show ??= draw())(stop);
  };
  const notice = (entries) => {
    isNear = entries.at(-1).isIntersecting;
    update(latest);
  };
  new IntersectionObserver(notice, { rootMargin: "400px" }).observe(element);
  return update;
}

function videoTimeline(card, video) {
  const timeline = card.querySelector(".timeline");
  const place = (seconds) => seconds / (video.seconds || 1);
  const address = (seconds) => video.link.join(Math.floor(seconds));

  function addSegment(lane, start, end, description, style = {}) {
    const extent = { left: share(place(start)), width: share(place(end - start)) };
    const segment = add(lane, video.link ? "a" : "span", "segment", { ...extent, ...style });
    segment.ariaLabel = `${description}\n${clock(start, 1)} to ${clock(end, 1)}`;
    if (video.link) Object.assign(segment, { href: address(start), target: "_blank" });
    return segment;
  }

  function trueLane(lane, count, { segments, total }) {
    count.textContent = number(total);
    // The longest first, so that none hides a shorter one.
    segments.sort(([a, b], [c, d]) => d - c - (b - a));
    for (const [start, end, index] of segments) {
      addSegment(lane, start, end, data.classes[index]).textContent = data.classes[index];
    }
    return () => {};
  }

  // The segments come best first, so those that pass are always the first few.
  function scoredLane(lane, count, { segments, cutAt }) {
    const tops = segments.map(([a, b, stop]) => `M${place(a)} ${data.stops[stop]}H${place(b)}`);
    addPath(lane, "tops", tops.join(""));
    const shown = add(lane, "div", "shown");
    const level = add(lane, "div", "level");
    return (stop) => {
      const passing = segments.filter((segment) => segment[2] >= stop).length;
      while (shown.childElementCount > passing) shown.lastChild.remove();
      for (const [start, end, reached] of segments.slice(shown.childElementCount, passing)) {
        const score = data.stops[reached];
        addSegment(shown, start, end, `score ${scoreText(score)}`, { height: share(score) });
      }
      level.style.bottom = share(data.stops[stop]);
      count.textContent = number(passing) + (cutAt >= stop ? "+" : "");
    };
  }

  placeFrames([...card.querySelectorAll(".film img")], place);
  followPointer(timeline, video, address);
  addRuler(timeline, video.seconds || 1);
  addZoom(card.querySelector(".zoom"), timeline, video.seconds);
  if (video.link) card.querySelector(".source").href = address(0);

  const lanes = [...card.querySelectorAll(".lane")].map((lane) => {
    const kind = lane.dataset.lane;
    const draw = kind === "truth" ? trueLane : scoredLane;
    return draw(lane, card.querySelector(`[data-count=${kind}]`), video[kind]);
  });
  return (stop) => lanes.forEach((show) => show(stop));
}

// A frame stays within the times that are nearer to it than to any other.
function placeFrames(frames, place) {
  const places = frames.map((frame) => place(Number(frame.dataset.seconds)));
  const edges = [0, ...places.slice(1).map((next, index) => (places[index] + next) / 2), 1];
  frames.forEach((frame, index) => {
    frame.style.setProperty("--at", share(places[index]));
    frame.style.setProperty("--left", share(edges[index]));
    frame.style.setProperty("--width", share(edges[index + 1] - edges[index]));
  });
}

function followPointer(timeline, video, address) {
  addTip(timeline, (fraction, { target }) => {
    timeline.querySelector(".cursor").style.left = share(fraction);
    return target.matches(".segment") ? target.ariaLabel : clock(fraction * video.seconds, 1);
  });
  if (!video.link) return;
  timeline.classList.add("linked");
  timeline.onclick = (event) => {
    if (event.target.matches(".segment")) return;
    open(address(fractionAt(timeline, event) * video.seconds), "_blank", "noreferrer");
  };
}

function addRuler(timeline, seconds) {
  const ruler = timeline.querySelector(".ruler");
  const draw = () => {
    const step = timeStep((seconds * PIXELS_PER_TICK) / Math.max(timeline.offsetWidth, 1));
    ruler.replaceChildren();
    for (const [place, name] of axisBetween(0, seconds, step, clock).ticks) {
      if ((1 - place) * timeline.offsetWidth < PIXELS_PER_TICK / 2) break;
      add(ruler, "span", "", { left: share(place) }, name);
    }
  };
  new ResizeObserver(draw).observe(ruler);
}

function addZoom(button, timeline, seconds) {
  let zoom = 1;
  button?.addEventListener("click", () => {
    const view = timeline.parentElement;
    const middle = (view.scrollLeft + view.clientWidth / 2) / timeline.offsetWidth;
    zoom = seconds / (zoom * ZOOM_FACTOR) < LEAST_SECONDS_IN_VIEW ? 1 : zoom * ZOOM_FACTOR;
    timeline.style.width = share(zoom);
    view.scrollLeft = middle * timeline.offsetWidth - view.clientWidth / 2;
    button.textContent = `Zoom ${zoom}×`;
  });
}

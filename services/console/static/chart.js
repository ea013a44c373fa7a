// Lines over time, drawn by Chart.js.

import { component, el, onMounted, onUnmounted, ref, watch } from "./dom.js";
import { dark } from "./theme.js";

export const MOST_SERIES = 6;
const MOST_POINTS = 240;
const FEW_POINTS = 40;
const LABEL_CHARS = 40;
const TIME_FORMATS = { millisecond: "HH:mm:ss.SSS", second: "HH:mm:ss", minute: "HH:mm", hour: "MMM d HH:mm" };

function options(colour) {
  const ticks = { color: colour("muted"), maxRotation: 0, maxTicksLimit: 7 };
  const time = { displayFormats: TIME_FORMATS, tooltipFormat: "yyyy-MM-dd HH:mm:ss.SSS" };
  return {
    animation: false,
    parsing: false,
    maintainAspectRatio: false,
    interaction: { mode: "nearest", intersect: false },
    scales: {
      x: { type: "time", time, ticks, grid: { display: false }, border: { color: colour("line") } },
      y: { ticks, grid: { color: colour("line") }, border: { display: false } },
    },
    plugins: {
      decimation: { enabled: true, algorithm: "lttb", samples: MOST_POINTS, threshold: MOST_POINTS },
      legend: { align: "end", labels: { color: colour("text"), boxWidth: 12, boxHeight: 2 } },
    },
  };
}

/** A series is {label, points}, and its points are {x, y} in order of time. */
export const timeChart = component(["series", "stepped"], (props) => {
  const canvas = ref(null);
  let chart;

  function draw() {
    const style = getComputedStyle(canvas.value);
    const colour = (name) => style.getPropertyValue(`--${name}`);
    // A series keeps its dataset, and so stays hidden if the user has hidden it.
    const kept = new Map(chart.data.datasets.map((dataset) => [dataset.name, dataset]));
    chart.data.datasets = props.series.map(({ label, points }, index) =>
      Object.assign(kept.get(label) ?? { name: label, label: label.slice(0, LABEL_CHARS) }, {
        data: points,
        borderColor: colour(`series-${index}`),
        backgroundColor: colour(`series-${index}`),
        borderWidth: 1.75,
        pointRadius: points.length < FEW_POINTS ? 2.5 : 0,
        stepped: props.stepped,
      }),
    );
    chart.options = options(colour);
    chart.update();
  }

  onMounted(() => {
    chart = new Chart(canvas.value, { type: "line", data: { datasets: [] } });
    draw();
  });
  onUnmounted(() => chart.destroy());
  watch([() => props.series, dark], draw, { flush: "post" });
  return () => {
    const label = `Chart of ${props.series.map((each) => each.label).join(", ")}`;
    return el("div.chart", el("canvas", { ref: canvas, role: "img", "aria-label": label }, []));
  };
});

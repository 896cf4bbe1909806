// The rehearsal's robot, from the side: a gantry that carries a mug to a coaster. Units are pixels.
const TABLE = 222;
const COASTER = 560;
const HIGH = 112;
const DURATION_S = 3;
const FAULT_AT = 0.55;

const ramp = (t, from, to) => {
  const x = Math.min(1, Math.max(0, (t - from) / (to - from)));
  return x * x * (3 - 2 * x);
};

function pose({ placement, scene: { ending } }, seconds) {
  const t = Math.min(seconds / DURATION_S, ending === "fault" ? FAULT_AT : 1);
  const from = dot((placement - 1) % 4);
  const to = ending === "missed" ? COASTER - 62 : COASTER;
  const x = from + (to - from) * ramp(t, 0.35, 0.65);
  const down = ramp(t, 0, 0.2) - ramp(t, 0.25, 0.4) + ramp(t, 0.6, 0.75) - ramp(t, 0.8, 0.95);
  const grip = HIGH + (TABLE - HIGH) * down;
  const held = t > 0.22 && t < 0.78;
  const tilt = ending === "toppled" ? ramp(t, 0.85, 1) * (Math.PI / 2) : 0;
  return { x, grip, held, tilt, base: held ? grip : TABLE, fault: t === FAULT_AT };
}

const dot = (index) => 80 + 90 * index;

export function drawRobot(canvas, current, seconds) {
  const pen = canvas.getContext("2d");
  const box = (colour, ...rectangle) => {
    pen.fillStyle = colour;
    pen.fillRect(...rectangle);
  };
  const write = (colour, ...text) => {
    pen.fillStyle = colour;
    pen.fillText(...text);
  };
  const { x, grip, held, tilt, base, fault } = pose(current, seconds);
  pen.font = "bold 22px system-ui, sans-serif";
  box("#2a2140", 0, 0, canvas.width, canvas.height);
  box("#55496f", 0, TABLE, canvas.width, canvas.height);
  box("#e0a94a", COASTER - 48, TABLE, 96, 9);
  write("#e4dcf7", "coaster", COASTER - 44, TABLE + 31);
  for (let index = 0; index < 4; index++) write("#e4dcf7", index + 1, dot(index) - 7, TABLE + 28);

  pen.save();
  pen.translate(x + 22, base);
  pen.rotate(tilt);
  const glaze = current.nuisances[0].level === "blue" ? "#62a8ff" : "#fff";
  box(glaze, -44, -52, 44, 52);
  pen.strokeStyle = glaze;
  pen.lineWidth = 6;
  pen.strokeRect(current.placement > 4 ? -3 : -57, -36, 16, 22);
  pen.restore();

  const reach = held ? 22 : 32;
  box("#9c93b5", x - 7, 0, 14, grip - 66);
  box("#c4bcdb", x - reach - 7, grip - 70, 2 * reach + 14, 10);
  for (const finger of [x - reach - 7, x + reach]) box("#c4bcdb", finger, grip - 62, 7, 22);
  pen.textAlign = "right";
  write("#e4dcf7", "SIMULATED", canvas.width - 12, 30);
  if (fault) write("#ff9d8a", "PROTECTIVE STOP", canvas.width - 12, 150);
  pen.textAlign = "left";
}

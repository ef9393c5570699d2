// What the console's browser tests share. browser.rs starts them, and passes the settings.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { connect, createServer } from "node:net";
import { createInterface } from "node:readline";

const { CHROMIUM, MODULES, KOLLECT, KOLLECT_FIREFOX, KOLLECT_SCREENSHOTS } = process.env;
export const DESKTOP = { width: 1280, height: 800 };
export const PHONE = { width: 375, height: 760 };

const { chromium, firefox } = createRequire(import.meta.url)(`${MODULES}/playwright-core`);
const browser = await (KOLLECT_FIREFOX
  ? firefox.launch({ channel: "moz-firefox", executablePath: KOLLECT_FIREFOX })
  : chromium.launch({
      executablePath: CHROMIUM,
      args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run", "--no-proxy-server"],
    }));
export const context = await browser.newContext({ viewport: DESKTOP });
context.setDefaultTimeout(120_000);
export const page = await context.newPage();

const complaints = [];
const servers = [];
page.on("pageerror", (error) => complaints.push(error.stack));
page.on("dialog", () => complaints.push("a script from a row ran"));
page.on("request", (request) => /^(blob:)?http:\/\/127\.0\.0\.1:/.test(request.url()) || complaints.push(request.url()));
page.on("console", (line) => line.text().startsWith("Failed to load resource") || complaints.push(line.text()));

export const sees = (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor();
export const link = (name, within = page) => within.getByRole("link", { name, exact: true }).first();
export const control = (name) => page.locator(`main [name=${name}]`);
export const parameter = (name) => new URL(page.url()).searchParams.getAll(name).join(" & ");
export const firstRow = page.locator(".grid tbody tr").first();
export const state = page.locator("#state");
export const settled = () => page.locator("main[aria-busy=false]").waitFor();

export async function enter(name, text) {
  await control(name).fill(text);
  await page.keyboard.press("Enter");
}

/** The text of the file that a button saves, and its name. */
export async function downloaded(label = "Download CSV") {
  // Firefox tells its driver nothing of such a file, so it is also taken on its way.
  await page.evaluate(() => {
    const [make, click] = [URL.createObjectURL, HTMLElement.prototype.click];
    const text = Promise.withResolvers();
    const name = Promise.withResolvers();
    URL.createObjectURL = (blob) => {
      text.resolve(blob.arrayBuffer().then((bytes) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes)));
      return make(blob);
    };
    HTMLAnchorElement.prototype.click = function () {
      name.resolve(this.download);
      click.call(this);
    };
    Promise.all([text.promise, name.promise]).then((saved) => (window.saved = saved));
    window.saved = undefined;
  });
  await Promise.all([KOLLECT_FIREFOX || page.waitForEvent("download"), page.getByText(label).click()]);
  return (await page.waitForFunction(() => window.saved)).jsonValue();
}

/** In both themes and at both widths, nothing may make the page scroll sideways, nor upset axe-core. */
export async function look(name) {
  await settled();
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(readFileSync(`${MODULES}/axe-core/axe.min.js`, "utf8"));
  const variants = [["phone", "light", PHONE], ["dark", "dark", DESKTOP], ["light", "light", DESKTOP]];
  // Firefox cannot be told which theme the system has, and its screenshots break the page's policy.
  for (const [variant, colorScheme, size] of variants.filter((it) => !KOLLECT_FIREFOX || it[1] === "light")) {
    if (!KOLLECT_FIREFOX) await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    if (KOLLECT_SCREENSHOTS && !KOLLECT_FIREFOX) await page.screenshot({ path: `${KOLLECT_SCREENSHOTS}/${name}-${variant}.png` });
    const [width, background] = await page.evaluate(() => [document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]);
    assert.ok(width <= size.width, `${name} is ${width} wide on ${variant}`);
    assert.equal(Number(background.match(/\d+/)[0]) < 128, colorScheme === "dark");
    const { violations } = await page.evaluate(() => axe.run({ preload: false, resultTypes: ["violations"] }));
    const serious = violations.filter((it) => ["serious", "critical"].includes(it.impact));
    assert.deepEqual(serious.map((it) => `${it.id}: ${it.nodes[0].html} ${it.nodes[0].failureSummary}`), [], `${name} on ${variant}`);
  }
}

/** Starts `kollect serve`, and gives the address that it prints. */
export async function serve(words, env = {}) {
  const server = spawn(KOLLECT, ["serve", ...words.split(" ")], { env: { HOME: process.env.HOME, ...env }, stdio: ["ignore", "pipe", "inherit"] });
  servers.push(server);
  for await (const line of createInterface(server.stdout)) return line;
  throw new Error(`kollect serve ${words} has ended`);
}

/** A port that leads to another. `set` makes it `open`, `closed`, or `silent`, which takes all and passes nothing on. */
export async function relay(port) {
  const sockets = new Set();
  let mode = "open";
  const server = createServer((near) => {
    if (mode === "closed") return near.destroy();
    const far = connect(port, "127.0.0.1");
    for (const [from, to] of [[near, far], [far, near]]) {
      sockets.add(from);
      from.on("data", (bytes) => mode === "open" && to.write(bytes));
      from.on("error", () => {}).on("close", () => to.destroy());
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const set = (next) => {
    if (next !== "silent") for (const socket of sockets) socket.destroy();
    mode = next;
  };
  return { port: server.address().port, set };
}

let replies;

/** Has the test's Rust side do something. */
export async function ask(action) {
  replies ??= createInterface(process.stdin)[Symbol.asyncIterator]();
  console.log(action);
  await replies.next();
}

export async function run(...steps) {
  try {
    for (const step of steps) await step();
    assert.deepEqual(complaints, []);
  } catch (error) {
    process.exitCode = 1;
    console.error(error, page.url(), complaints, (await page.locator("body").innerText()).replace(/\s+/g, " ").slice(0, 3000));
  } finally {
    for (const server of servers) server.kill();
    await browser.close();
    process.exit();
  }
}

// Uses the console as a person would. mod.rs sets the cluster up, and passes the settings.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, renameSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";

const { CHROMIUM, PLAYWRIGHT, KUBECTL, CONSOLE, SERVED, FILE, FILE_SERVED, ADMIN_TOKEN, OPERATOR_PID, HOSTILE, KOLLECT_SCREENSHOTS } = process.env;
const [SERVE, SERVE_TOKEN] = SERVED.split("#token=");
const [FILE_SERVE] = FILE_SERVED.split("#token=");
const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 375, height: 760 };

const kubectl = (words, ...more) => execFileSync(KUBECTL, [...words.split(" "), ...more], { encoding: "utf8" }).trim();
const browser = await createRequire(import.meta.url)(dirname(PLAYWRIGHT)).chromium.launch({
  executablePath: CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run", "--no-proxy-server"],
});
const page = await browser.newPage({ viewport: DESKTOP, reducedMotion: "reduce" });
page.setDefaultTimeout(60_000);

const complaints = [];
page.on("pageerror", (error) => complaints.push(error.stack));
page.on("dialog", () => complaints.push("a script from a row ran"));
page.on("request", (request) => [CONSOLE, SERVE, FILE_SERVE].some((own) => request.url().includes(own)) || complaints.push(request.url()));
page.on("console", (line) => line.text().startsWith("Failed to load resource") || complaints.push(line.text()));

const sees = (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor();
const link = (name, within = page) => within.getByRole("link", { name, exact: true }).first();
const firstRow = page.locator(".grid tbody tr").first();
const detail = page.getByRole("dialog");
const parameter = (name) => new URL(page.url()).searchParams.getAll(name).join(" & ");

/** In both themes and at both widths, nothing may make the page scroll sideways. */
async function look(name) {
  for (const [variant, colorScheme, size] of [["phone", "light", PHONE], ["dark", "dark", DESKTOP], ["light", "light", DESKTOP]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(size);
    if (KOLLECT_SCREENSHOTS) await page.screenshot({ path: `${KOLLECT_SCREENSHOTS}/${name}-${variant}.png` });
    const [width, background] = await page.evaluate(() => [document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]);
    assert.ok(width <= size.width, `${name} is ${width} wide on ${variant}`);
    assert.equal(Number(background.match(/\d+/)[0]) < 128, colorScheme === "dark");
  }
}

async function signIn(token) {
  await page.getByLabel("Bearer token").fill(token);
  await page.keyboard.press("Enter");
}

async function overview() {
  await page.goto(CONSOLE);
  await sees("create token ACCOUNT");
  await signIn("forged");
  await sees("did not accept that token");
  await look("sign-in");
  await signIn(ADMIN_TOKEN);
  await sees("ProfileNotFound", page.locator(".attention"));
  await sees("Healthy", page.getByRole("row", { name: "default/pg" }));
  await look("overview");
  await link("Rows").click();
  await sees("Rows of default/certificates may be missing");
  await page.getByLabel("From").selectOption({ label: "default/all" });
  await page.locator("#incomplete p").waitFor({ state: "detached" });
  assert.deepEqual(await page.locator(".grid thead th").allTextContents(), ["Name", "Namespace", "Kind", "team", "image", "replicas"]);
}

async function table() {
  await sees("1–100 of 110");
  await link("Next").click();
  await sees("101–110 of 110");
  await link("replicas").click();
  await page.locator("[aria-sort=ascending]").waitFor();
  await link("replicas").click();
  await page.locator("[aria-sort=descending]").waitFor();
  assert.equal(await firstRow.locator("td").last().textContent(), "12");
  await page.getByLabel("Count by").selectOption("image");
  await sees("8 values");
  await page.getByLabel("Filter", { exact: false }).first().selectOption("replicas");
  await page.getByLabel("Filter operator").selectOption("is at least");
  await page.getByLabel("Filter value").fill("3");
  await page.keyboard.press("Enter");
  await sees("1–93 of 93");
  await page.getByLabel("Filter value").blur();
  await look("rows");

  await page.locator(".chart").getByText("nginx:1.24.0").click();
  await sees("1–3 of 3");
  await link("Remove the filter replicas>=3").click();
  await sees("1–5 of 5");
  await page.reload();
  await sees("1–5 of 5");
  assert.deepEqual([parameter("filter"), parameter("sort"), parameter("by")], ["image=nginx:1.24.0", "-replicas", "image"]);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download CSV").click()]);
  const lines = readFileSync(await download.path(), "utf8").trim().split("\n");
  assert.equal(lines.length, 6);
  assert.match(lines[1], /^default,workloads,payments-04,gateway,.*,payments,"\[""nginx:1.24.0""\]",11$/);
  await page.goBack();
  await sees("1–3 of 3");
}

async function keyboardAndLiveChanges() {
  await page.goto(`${CONSOLE}?view=rows&inventory=default/all&by=image`);
  await sees("1–100 of 110");
  await page.keyboard.press("/");
  await page.keyboard.type("NGINX payments-01");
  await sees("1–2 of 2");
  const focused = () => page.evaluate(() => document.activeElement.closest(".grid tbody") && document.activeElement.textContent);
  for (let presses = 0; !(await focused()); presses++) {
    assert.ok(presses < 30, "Tab does not reach the rows");
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("ArrowDown");
  kubectl("-n payments-01 set image deployment/storefront app=nginx:1.29.0");
  await sees("nginx:1.29.0", page.locator(".grid"));
  await sees("nginx:1.29.0", page.locator(".chart"));
  assert.equal(await focused(), "storefront");

  await page.keyboard.press("Enter");
  await sees("nginx:1.27.3", detail.locator("del"));
  kubectl("-n payments-01 scale deployment/storefront --replicas 20");
  await sees("20", detail.locator("ins"));
  await look("detail");
  await page.keyboard.press("Escape");
  await page.waitForURL((url) => !url.searchParams.has("row"));
  assert.equal(await focused(), "storefront");

  kubectl("-n payments-01 set image deployment/gateway", `app=nginx ${HOSTILE}`);
  await sees("<img src=x onerror=alert(1)>\\u202e", firstRow);
  await link("gateway").click();
  await sees("onerror", detail.locator("ins"));
  kubectl("-n payments-01 delete deployment/gateway");
  await sees("not in the inventory any more", detail);
  await page.reload();
  await sees("Removed", detail);
  await link("Close").click();
}

async function narrowRights() {
  await page.getByText("Sign out").click();
  await page.getByLabel("Bearer token").waitFor();
  await page.goto(CONSOLE);
  await signIn(kubectl("create token guest"));
  await page.getByRole("textbox", { name: "Namespace" }).fill("default");
  await page.getByLabel("Inventory (optional)").fill("all");
  await page.keyboard.press("Enter");
  await sees("1–100 of 109");
}

async function kollectServe() {
  await page.goto(SERVE);
  await sees("Open the whole address that kollect serve printed");
  assert.equal(await page.getByText("create token ACCOUNT").isVisible(), false);
  await page.goto(`${SERVE}#token=of-an-earlier-start`);
  await sees("did not accept that token");
  await look("serve-sign-in");
  await page.goto(SERVED);
  await sees("default/apps");
  assert.equal(page.url(), SERVE);

  await page.getByText("Sign out").click();
  await page.getByLabel("Bearer token").waitFor();
  await page.goto(`${SERVE}?view=rows&q=payments-02+ledger#token=${SERVE_TOKEN}`);
  await sees("postgres:17.2", firstRow);
  assert.equal(page.url(), `${SERVE}?view=rows&q=payments-02+ledger`);
  await page.reload();
  await sees("postgres:17.2", firstRow);
  kubectl("-n payments-02 set image deployment/ledger app=postgres:18.1");
  await sees("postgres:18.1", firstRow);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download CSV").click()]);
  assert.match(readFileSync(await download.path(), "utf8"), /payments-02,ledger,.*postgres:18.1/);
}

async function unreadableFile() {
  const badge = page.locator("#link-state");
  await page.goto(FILE_SERVED);
  await sees("Live", badge);
  renameSync(FILE, `${FILE}.gone`);
  await sees("cannot read objects.yaml", page.locator(".attention"));
  await sees("stale", page.locator("[data-key=Targets]"));
  assert.doesNotMatch(await page.locator("body").innerText(), /live|healthy/i);
  await look("stale");
  await link("Rows").click();
  await sees("Rows of default/apps may be missing or stale");
  await sees("cart:1", firstRow);
  await sees("Not whole", badge);
  renameSync(`${FILE}.gone`, FILE);
  await sees("Live", badge);
}

try {
  await overview();
  await table();
  await keyboardAndLiveChanges();
  await narrowRights();
  process.kill(Number(OPERATOR_PID), "SIGTERM");
  await sees("what you see may be stale");
  await kollectServe();
  await unreadableFile();
  assert.deepEqual(complaints, []);
} catch (error) {
  console.error(page.url(), complaints, (await page.locator("body").innerText()).replace(/\s+/g, " "));
  throw error;
} finally {
  await browser.close();
}

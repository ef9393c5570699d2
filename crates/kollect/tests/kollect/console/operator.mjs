// Uses the console of the operator, and of `kollect serve`, as a person would.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { renameSync } from "node:fs";
import { ask, control, downloaded, enter, firstRow, link, look, page, parameter, run, sees, serve, state } from "./browser.mjs";

const { KUBECTL, KUBECONFIG, CONSOLE, ADMIN_TOKEN, HOSTILE } = process.env;
const kubectl = (words, ...more) => execFileSync(KUBECTL, [...words.split(" "), ...more], { encoding: "utf8" }).trim();
const detail = page.getByRole("dialog");

async function signIn(token) {
  await page.getByLabel("Bearer token").fill(token);
  await page.keyboard.press("Enter");
}

async function overview() {
  await page.goto(CONSOLE);
  await sees("create token ACCOUNT");
  await signIn("forged");
  await sees("did not accept that token");
  await look("token");
  await signIn(ADMIN_TOKEN);
  await sees("ProfileNotFound", page.locator(".attention"));
  await sees("Healthy", page.getByRole("row", { name: "default/pg" }));
  await sees("Not whole", state);
  await look("overview");
  await link("Rows").click();
  await sees("has not listed target certificates");
  await control("target").selectOption("workloads");
  await sees("Live", state);
  await sees("1–50 of 110");
  assert.deepEqual(await page.locator(".grid thead th").allTextContents(), ["Name", "Namespace", "Kind", "team", "image", "replicas"]);
}

async function table() {
  await link("replicas").click();
  await page.locator("[aria-sort=ascending]").waitFor();
  await link("replicas").click();
  await sees(/^12$/, firstRow);
  await control("by").selectOption("image");
  await sees("8 values");
  await page.getByLabel("Filter field").selectOption("replicas");
  await page.getByLabel("Filter operator").selectOption("is at least");
  await page.getByLabel("Filter value").fill("3");
  await page.keyboard.press("Enter");
  await sees("1–50 of 93");

  await page.locator(".chart").getByText("nginx:1.24.0").click();
  await sees("1–3 of 3");
  await link("Remove replicas>=3").click();
  await sees("1–5 of 5");
  await page.reload();
  await sees("1–5 of 5");
  assert.deepEqual([parameter("filter"), parameter("sort"), parameter("by")], ["image=nginx:1.24.0", "-replicas", "image"]);
  const [csv, name] = await downloaded();
  assert.deepEqual([csv.trim().split("\n").length, name], [6, "rows.csv"]);
  assert.match(csv, /\n,default,workloads,payments-04,gateway,.*,payments,nginx:1.24.0,11\n/);
  await page.goBack();
  await sees("1–3 of 3");
}

async function keyboardAndLiveChanges() {
  await page.goto(`${CONSOLE}?view=rows&target=workloads&by=image`);
  await sees("1–50 of 110");
  for (const [words, found] of [["redis", "16 matching"], ["NGINX payments-01", "1–2 of 2"]]) {
    await control("q").fill("");
    await control("q").blur();
    await page.keyboard.press("/");
    await page.keyboard.type(words);
    await page.keyboard.press("Enter");
    await sees(found);
  }
  await page.goBack();
  await sees("16 matching");
  await page.goForward();
  await sees("1–2 of 2");
  const focused = () => page.evaluate(() => document.activeElement.closest(".grid tbody") && document.activeElement.textContent);
  for (let presses = 0; !(await focused()); presses++) {
    assert.ok(presses < 40, "Tab does not reach the rows");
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
  await page.waitForFunction(() => !location.search.includes("row="));
  assert.equal(await focused(), "storefront");

  kubectl("-n payments-01 set image deployment/gateway", `app=nginx ${HOSTILE}`);
  await sees("<img src=x onerror=alert(1)>\\u202e", firstRow);
  await link("gateway").click();
  await sees("onerror", detail.locator("ins"));
  kubectl("-n payments-01 delete deployment/gateway");
  await sees("not in the inventory at this time", detail);
  await page.reload();
  await sees("Removed", detail);
  await link("Close").click();
}

async function apiServerOutage() {
  await page.goto(`${CONSOLE}?view=rows&target=workloads`);
  await sees("1–50 of 109");
  await ask("stop the API server");
  await sees("cannot ask the API server about your token", page.locator("#trouble"));
  assert.equal(await page.locator(".grid tbody tr").count(), 50);
  await ask("start the API server");
  await sees("Live", state);
  await sees("1–50 of 109");
}

async function narrowRights() {
  await page.evaluate(() => sessionStorage.setItem("kollect-token", "revoked"));
  await sees("did not accept that token");
  assert.doesNotMatch(await page.locator("body").innerHTML(), /replicas|gateway/);
  await signIn(kubectl("create token guest"));
  await sees("You may not list KollectInventories in all namespaces");
  await enter("scope", "payments-01");
  await sees("You may not list KollectInventories in namespace payments-01");
  await control("scope").fill("default");
  await enter("inventory", "all");
  await sees("1–50 of 109");
  await link("Fleet").click();
  await sees("This cluster", firstRow);
  await page.goto(`${CONSOLE}?view=rows&inventory=default/other`);
  await sees("You may not get the KollectInventory default/other");
  await page.getByText("Sign out").click();
  await signIn(ADMIN_TOKEN);
  await link("Rows").waitFor();
  await page.goto(`${CONSOLE}?view=rows&inventory=default/other`);
  await sees("There is no KollectInventory default/other", page.locator("#problem"));
  await link("Remove the inventory default/other").click();
  await page.locator("#problem").waitFor({ state: "detached" });
}

async function kollectServe() {
  const served = await serve(`--port 0 --preset images,workloads --kubeconfig ${KUBECONFIG}`);
  const [home, fragment] = served.split("#");
  await page.goto(home);
  await sees("Open the whole address that kollect serve printed");
  await page.goto(`${home}#token=of-an-earlier-start`);
  await sees("did not accept that token");
  await page.goto(served);
  await sees("kollect-system/images");
  assert.equal(page.url(), home);

  await page.getByText("Sign out").click();
  await page.getByLabel("Bearer token").waitFor();
  await page.goto(`${home}?view=rows&by=images&q=payments-02+ledger#${fragment}`);
  await sees("postgres:17.2", firstRow);
  await sees("1 matching");
  assert.equal(await page.locator(".bars .numeric").innerText(), "1");
  kubectl("-n payments-02 set image deployment/ledger app=postgres:18.1");
  await sees("postgres:18.1", firstRow);
}

async function unreadableFile() {
  await page.goto(await serve("--port 0 --config config.yaml --from objects.yaml"));
  await sees("Live", state);
  renameSync("objects.yaml", "gone");
  await sees("cannot read objects.yaml", page.locator(".attention"));
  await sees("Not whole", state);
  assert.doesNotMatch(await page.locator("body").innerText(), /live|healthy/i);
  await look("stale");
  await link("Rows").click();
  await sees("cart:1", firstRow);
  await link("See why").click();
  await sees("cannot read objects.yaml", page.locator(".attention"));
  renameSync("gone", "objects.yaml");
  await sees("Live", state);
}

await run(overview, table, keyboardAndLiveChanges, apiServerOutage, narrowRights, kollectServe, unreadableFile);

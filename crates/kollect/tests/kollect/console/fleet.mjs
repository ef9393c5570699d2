// Asks about the demo's fleet, as someone without cluster access would.

import assert from "node:assert/strict";
import { DESKTOP, PHONE, context, control, downloaded, enter, firstRow, link, look, page, parameter, relay, run, sees, serve, settled, state } from "./browser.mjs";

const dsn = new URL(process.env.READER);
const database = await relay(dsn.port);
dsn.port = database.port;
const served = new URL(await serve(`--port 0 --postgres ${dsn}`));
const proxy = await relay(served.port);
const home = `http://127.0.0.1:${proxy.port}/`;
const row = (...texts) => texts.reduce((rows, hasText) => rows.filter({ hasText }), page.locator(".grid tbody tr")).first();
const trouble = page.locator("#trouble");

async function search() {
  await page.goto(home + served.hash);
  await sees("Where does it run?");
  await sees("5 clusters");
  await look("start");
  await page.keyboard.type("nginx<1.27");
  await page.keyboard.press("Enter");
  await sees("15 workloads with 35 Pods, of 3 teams, in 5 clusters; for 5 the tag does not tell");
  await sees("edge may not list namespace payments; prod-ap last confirmed 5 hours ago");
  await sees("Not whole", state);
  await sees("may match", row("grafana"));
  await look("search");
  const [csv, name] = await downloaded();
  assert.equal(name, "search-incomplete.csv");
  assert.match(csv, /^\ufeffcluster,namespace,kind,name,team,/);
  assert.match(csv, /\nprod-eu,shop,Deployment,frontend,storefront,proxy,nginx:1\.25\.3,docker\.io,library\/nginx,1\.25\.3,sha256:\w+,3,/);
  await page.locator(".facet").getByText("1.25.3").click();
  await sees("1–5 of 5");

  await enter("image", "fraud");
  await sees(/^europe-west3-docker.*….*\/models\/fraud:3\.5\.1$/);
  await enter("image", "nginx<<1");
  await sees("is not a range of versions", page.locator("#problem"));
  assert.doesNotMatch(await state.innerText(), /Offline/);
  await page.goBack();
  await sees("fraud:3.5.1");
  assert.equal(await control("image").inputValue(), "fraud");
  assert.equal(await page.locator("#problem").count(), 0);
  await control("cluster").selectOption("staging");
  await sees("Covers staging in full");
  await sees("Current", state);
}

async function versions() {
  await link("Versions").click();
  await sees("not whole", page.getByRole("columnheader", { name: "prod-ap" }));
  assert.deepEqual(await row("ledger", "acme/ledger").locator("td").allInnerTexts(), ["unknown", "11.1.0", "11.1.0", "11.1.0", "11.1.0"]);
  assert.deepEqual(await row("indexer").locator("mark").allInnerTexts(), ["1.15.0", "1.15.0"]);
  await look("versions");
  await page.getByLabel("Only those that differ").check();
  await row("opensearch").waitFor({ state: "detached" });
  assert.match((await downloaded())[0], /^\ufeffnamespace,kind,name,repository,skew,edge,prod-ap,[^]*\npayments,Deployment,gateway,library\/nginx,true,unknown,1\.26\.2,1\.27\.3,/);
}

async function timelineAndWorkload() {
  await link("Timeline").click();
  await sees("argocd-controller", row("cart", "2.9.1", "staging"));
  await control("since").selectOption("24h");
  await sees("or since", row("prod-us", "ledger"));
  const gaps = await page.locator(".histogram .gaps title").allTextContents();
  assert.deepEqual(gaps.map((it) => it.split(" ", 3).join(" ")), ["edge was partial", "prod-ap was stale", "prod-us was stale"]);
  assert.ok((await page.locator(".histogram .bar").count()) > 20);
  await look("timeline");

  await enter("find", "sessions");
  await sees("1–10 of 10");
  await link("sessions").click();
  await row("prod-eu").getByText("3 Pods").click();
  await sees(/^sessions-\w{9}-\w{5}$/, row("prod-eu"));
  await sees("Removed", page.locator(".timeline"));
  await sees("Added", page.locator(".timeline"));
  await look("workload");
  assert.match((await downloaded("Download the history"))[0], /,staging,shop,Deployment,sessions,removed,/);

  await link("Workload").click();
  await enter("name", "promo");
  await link("promo").click();
  await sees("No cluster has it at this time");
  await sees("ghcr.io/acme/promo:0.9.0", page.locator("del"));
}

async function oneTimeForEveryView() {
  await page.getByLabel("Time", { exact: true }).fill(await page.evaluate(() => new Date(Date.now() - (20 * 60 + new Date().getTimezoneOffset()) * 60_000).toISOString().slice(0, 16)));
  await sees("promo:0.9.0", row("prod-eu"));
  const at = parameter("at");
  await link("Versions").click();
  await row("promo").waitFor();
  await link("Fleet").click();
  await sees("4 of 5 clusters covered in full");
  assert.equal(parameter("at"), at);
  await link("Now").click();
  await sees("3 of 5 clusters covered in full");
  await sees("check that its operator or collect runs", page.locator(".attention"));
  await sees("grant it list and watch there", page.locator(".attention"));
  assert.match(await row("prod-us").getByRole("img").getAttribute("aria-label"), /^prod-us was stale from/);
  await look("fleet");
  assert.match((await downloaded())[0], /\nprod-ap,stale,/);
  await page.goto(`${home}?image=nginx&at=2020-01-01T00:00:00Z`);
  await sees("the history starts at", page.locator("#problem"));
  await link("Now").click();
  await sees("23 workloads");
}

async function rows() {
  await page.goto(`${home}?view=rows&target=images`);
  await sees("1–50 of 52");
  assert.deepEqual(await page.locator(".grid thead th").allTextContents(), ["Name", "Cluster", "Namespace", "Kind", "team", "images"]);
  await link("Next").click();
  await sees("51–52 of 52");
  await page.goto(`${home}?view=rows&target=images&sort=-name&offset=4`);
  await sees("5–52 of 52");
  assert.deepEqual((await page.locator("tbody th").allInnerTexts()).slice(0, 7), ["thumbnails", ...Array(5).fill("sessions"), "opensearch"]);
  await control("by").selectOption("images");
  const chart = page.locator(".chart");
  await sees("1–10 of 19", chart);
  await look("rows");
  await link("Next", chart).click();
  await sees("11–19 of 19", chart);
  await page.getByLabel("Filter field").selectOption("images");
  await page.getByLabel("Filter operator").selectOption("is below");
  await page.getByLabel("Filter value").fill("nginx:1.26");
  await page.keyboard.press("Enter");
  await sees("5 matching");
  assert.match((await downloaded())[0], /^\ufeffcluster,.*,team,images\n(.*,frontend,.*,storefront,ghcr.io\/acme\/frontend:[\d.]+; nginx:1.25.3\n){5}$/);
  await control("target").selectOption("containers");
  await enter("q", "app=cart");
  await sees("16 matching");
  await sees("cart", firstRow);

  await page.goto(`${home}?view=rows&target=images&filter=nonsense`);
  await sees("write a field, one of", page.locator("#problem"));
  assert.doesNotMatch(await state.innerText(), /Offline/);
  await link("Remove nonsense").click();
  await sees("52 in all");
  assert.equal(await page.locator("#problem").count(), 0);
}

async function sixMoreWindows() {
  const windows = [];
  for (let count = 0; count < 6; count++) {
    windows.push(await context.newPage());
    await windows.at(-1).goto(`${home}?view=rows&target=images${served.hash}`);
    await sees("1–50 of 52", windows.at(-1));
  }
  for (const window of windows) await window.close();
  await page.bringToFront();
}

async function outages() {
  await page.setViewportSize(PHONE);
  for (const [between, mode, cause] of [[database, "closed", "Postgres"], [database, "silent", "does not answer"], [proxy, "silent", "does not answer"]]) {
    await page.evaluate(() => scrollTo(0, 1200));
    between.set(mode);
    await sees(cause, trouble);
    await sees("Offline", state);
    assert.match(await trouble.innerText(), /^What you see is old: it is from /);
    assert.equal(await page.locator(".grid tbody tr").count(), 50);
    assert.equal((await trouble.boundingBox()).y, 0);
    if (mode === "closed") {
      const age = await trouble.locator("time").innerText();
      await page.waitForFunction((age) => document.querySelector("#trouble time").textContent !== age, age);
      await page.getByText("Download CSV").click();
      await sees("The download failed");
      await look("offline");
      await page.setViewportSize(PHONE);
    }
    between.set("open");
    await trouble.locator("p").waitFor({ state: "detached" });
    await page.locator("#problem").waitFor({ state: "detached" });
    await downloaded();
  }
  await page.setViewportSize(DESKTOP);
  await settled();
}

await run(search, versions, timelineAndWorkload, oneTimeForEveryView, rows, sixMoreWindows, outages);

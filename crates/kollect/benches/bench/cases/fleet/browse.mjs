// Has people browse the console, and prints how long each view's first content took.
// Arguments: the console's address, the folder of playwright-core, and Chromium.

import { createRequire } from "node:module";
import { setTimeout } from "node:timers/promises";

const [address, playwright, executablePath] = process.argv.slice(2);
const [PEOPLE, SECONDS, APPS] = [20, 240, 1000];
/** The least and the most time for which a person reads a view. */
const READING_MILLISECONDS = [5000, 15_000];

let seed = 1;
const random = (count) => (seed = (seed * 48_271) % 2_147_483_647) % count;
/** A search and a workload are about any of the apps, so that few of their answers are shared. */
const VIEWS = {
  search: () => `image=app-${random(APPS)}`,
  versions: () => "",
  timeline: () => "",
  workload: (app = random(APPS)) => `kind=Deployment&name=app-${app}&namespace=team-${Math.floor(app / 10)}`,
  rows: () => (random(2) ? "" : `cluster=prod-${10 + random(90)}`),
  fleet: () => "",
};

const browser = await createRequire(import.meta.url)(playwright).chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run", "--no-proxy-server"],
});

async function person() {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.goto(address);
  await page.getByText("100 clusters").waitFor();
  return page;
}

/** From the click on a link until the frame with its table has been drawn. */
async function visit(page, view, times) {
  const milliseconds = await page.evaluate(async (href) => {
    const [main, start] = [document.querySelector("main"), performance.now()];
    const link = Object.assign(document.body.appendChild(document.createElement("a")), { href });
    link.click();
    link.remove();
    await new Promise((resolve) => new MutationObserver((_, own) => main.ariaBusy === "false" && resolve(own.disconnect())).observe(main, { attributes: true }));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    if (!main.querySelector("tbody tr")) throw new Error(`${href}: ${document.body.innerText}`);
    return performance.now() - start;
  }, `?view=${view}&${VIEWS[view]()}`);
  (times[view] ??= []).push(milliseconds / 1000);
}

const [alone, together, pages, views] = [{}, {}, [], Object.keys(VIEWS)];
while (pages.length < PEOPLE) pages.push(await person());
for (const view of views) await visit(pages[0], view, alone);
const end = Date.now() + SECONDS * 1000;
await Promise.all(
  pages.map(async (page) => {
    const [least, most] = READING_MILLISECONDS;
    let place = views.length - 1;
    for (await setTimeout(random(most)); Date.now() < end; await setTimeout(least + random(most - least))) {
      place = (place + 1 + random(views.length - 1)) % views.length;
      await visit(page, views[place], together);
    }
  }),
);
await browser.close();
console.log(JSON.stringify([alone, together]));

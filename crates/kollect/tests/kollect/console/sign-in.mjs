// Signs in with a real OpenID provider, and asks every route with the rights that follow.

import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { context, link, look, page, parameter, run, sees, serve } from "./browser.mjs";

const { MODULES, READER, PORTS } = process.env;
const { default: Provider } = await import(`${MODULES}/oidc-provider/lib/index.js`);
const [issuer, home, replica, brief] = PORTS.split(",").map((port) => `http://127.0.0.1:${port}`);
const GROUPS = { ada: ["security", "unrelated"], sam: ["shop"], tess: ["billing"], nobody: ["unrelated"] };
// Saved on Windows. The inventory's namespace must not open the rows that have none of their own.
const ACCESS = `\ufeffrules:
  - groups: [security]
  - {groups: [shop], namespaces: [shop, kollect-system]}
  - {groups: [billing], teams: [billing], clusters: [prod-eu, edge]}
`.replaceAll("\n", "\r\n");

/** The provider with a new signing key, as after a rotation. */
function provider(inToken) {
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
  const own = new Provider(issuer, {
    clients: [{ client_id: "console", client_secret: "hunter2", redirect_uris: [home, brief].map((it) => `${it}/auth/callback`) }],
    jwks: { keys: [key] },
    cookies: { keys: ["test"], long: { sameSite: "lax" } },
    pkce: { required: () => true },
    claims: { openid: ["sub"], profile: ["name"], email: ["email"], groups: ["groups"] },
    conformIdTokenClaims: !inToken,
    features: { devInteractions: { enabled: false } },
    ttl: { AccessToken: 3600, AuthorizationCode: 3600, Grant: 3600, IdToken: 3600, Interaction: 3600, Session: 3600 },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, name: sub.toUpperCase(), groups: GROUPS[sub] }) }),
  });
  const callback = own.callback();
  // The provider's own form loads fonts from elsewhere.
  return async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return callback(request, response);
    const accountId = new URL(request.url, issuer).searchParams.get("login");
    if (!accountId) return response.setHeader("Content-Type", "text/html").end("<form><label>Login <input name=login></label></form>");
    if (accountId === "cancel") return own.interactionFinished(request, response, { error: "access_denied" });
    const grant = new own.Grant({ accountId, clientId: "console" });
    grant.addOIDCScope((await own.interactionDetails(request, response)).params.scope);
    await own.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  };
}

let answer = (_, response) => response.writeHead(503).end();
await once(createServer((request, response) => answer(request, response)).listen(new URL(issuer).port, "127.0.0.1"), "listening");
writeFileSync("access.yaml", ACCESS);
const start = (at, more) =>
  serve(`--listen ${new URL(at).host} --oidc-issuer ${issuer} --oidc-client-id console --access access.yaml ${more}`, {
    KOLLECT_OIDC_CLIENT_SECRET: "hunter2\n",
    KOLLECT_SESSION_KEY: "0123456789abcdef".repeat(2),
  });
await start(home, `--public-url ${home} --postgres ${READER}`);
await start(replica, `--public-url ${home} --sqlite fleet.db`);
await start(brief, `--public-url ${brief} --sqlite fleet.db --session-time 1s`);

async function signIn(name) {
  await link("Sign in").click();
  await page.getByLabel("Login").fill(name);
  await page.keyboard.press("Enter");
}

async function signOut() {
  await page.getByText("Sign out").click();
  await link("Sign in").waitFor();
}

const session = async () => (await context.cookies()).find((it) => it.name === "kollect-session");
const get = (url, cookie) => fetch(url, { headers: { cookie: `kollect-session=${cookie}` } });

/** What each route gives, as JSON and as a file, now and in the past, from Postgres and from SQLite. */
async function everything(cookie) {
  const routes = (await (await get(`${home}/console/api/unknown`, cookie)).text()).split(": ")[1].trim().split(", ");
  const objects = ["namespace=shop&name=cart", "namespace=payments&name=ledger", "namespace=monitoring&name=grafana"].map((it) => `${it}&kind=Deployment`);
  const targets = ["containers", "images", "namespaces"].map((it) => `target=${it}`);
  const questions = {
    about: [""],
    search: ["image=*", "image=nginx", "image=ngin", "image=ledge", "image=sha256:0"],
    versions: ["", "by=namespace", "by=label:team"],
    timeline: ["since=2d", "since=2d&pods=true"],
    names: ["name=cart", "name=ledger", "name=grafana"],
    workload: objects,
    history: [...objects, "kind=Namespace&name=monitoring"],
    rows: [...targets, "target=images&sort=-name", "target=containers&q=nginx"],
    counts: targets.flatMap((it) => ["namespace", "team"].map((by) => `${it}&by=${by}`)),
    fleet: ["since=2d"],
  };
  assert.deepEqual(Object.keys(questions), routes);
  const answers = [];
  for (const server of [home, replica]) {
    for (const [route, queries] of Object.entries(questions)) {
      for (const query of queries.flatMap((it) => ["", "&format=csv", "&at=13h"].map((more) => `${it}${more}&limit=1000`))) {
        const response = await get(`${server}/console/api/${route}?${query}`, cookie);
        answers.push({ asked: `${server} ${route}?${query}`, status: response.status, text: await response.text() });
      }
    }
  }
  return answers;
}

async function seesOnly(own, others) {
  const answers = await everything((await session()).value);
  for (const { asked, status, text } of answers) {
    assert.equal(status, 200, `${asked}: ${text}`);
    assert.doesNotMatch(text, others, asked);
  }
  assert.ok(answers.filter((it) => own.test(it.text)).length > 60);
  return (part) => answers.filter((it) => it.asked.includes(part) && !it.asked.includes("csv")).map((it) => JSON.parse(it.text));
}

async function failures() {
  await page.goto(`${home}/?view=search&image=nginx`);
  await look("sign-in");
  await link("Sign in").click();
  await sees("check --oidc-issuer");
  answer = provider(false);
  await signIn("cancel");
  await sees("the provider says access_denied");
  await page.goto(`${home}/auth/callback?code=made-up&state=made-up`);
  await sees("began in another tab");
  for (const cookie of ["", "forged"]) assert.deepEqual(new Set((await everything(cookie)).map((it) => it.status)), new Set([401]));
}

async function everyoneSeesTheirOwn() {
  await page.goto(`${home}/?view=search&image=nginx`);
  await signIn("ada");
  await sees("23 workloads");
  await sees("ADA");
  assert.equal(parameter("image"), "nginx");
  const { value, httpOnly, sameSite } = await session();
  assert.deepEqual([httpOnly, sameSite], [true, "Lax"]);
  // The answers that are now kept must serve nobody else.
  await seesOnly(/payments/, /hunter2/);
  await signOut();
  assert.equal((await get(`${home}/console/api/about`, value)).status, 401);
  assert.doesNotMatch(await page.locator("body").innerText(), /ADA|nginx|prod-/);

  // With a rotated key, and with the groups in the ID token.
  answer = provider(true);
  await page.goto(`${home}/?view=search&image=nginx`);
  await signIn("sam");
  await sees("5 workloads with 11 Pods, of 1 team");
  const ofShop = await seesOnly(/shop/, /payments|billing|ledger|gateway|fraud|monitoring|grafana|platform|catalog|indexer|"Namespace"/);
  for (const it of ofShop("counts?target=namespaces")) assert.equal(it.count, 0);
  for (const it of ofShop("fleet?since=2d&limit")) assert.deepEqual(it.rows.filter((it) => it.state !== "current").map((it) => it.cluster), ["prod-ap"]);
  await signOut();
}

async function aTeamAndNoGroup() {
  await context.clearCookies();
  await signIn("tess");
  await sees("TESS");
  const ofBilling = await seesOnly(/payments/, /shop|storefront|frontend|cart|monitoring|grafana|catalog|staging|prod-us|prod-ap/);
  for (const it of ofBilling("search?image=nginx&limit")) {
    assert.deepEqual(it.rows.map((row) => `${row.kind}/${row.name} ${row.pods}`), ["Deployment/gateway 3", "Deployment/ledger 3"]);
    assert.equal(it.coverage.missing, "edge may lack rows of target containers");
  }
  await signOut();

  // After signing out, the provider asks again who is there.
  await link("Sign in").click();
  await page.getByLabel("Login").waitFor();
  await context.clearCookies();
  await page.goto(home);
  await signIn("nobody");
  await sees("You are signed in as NOBODY, but the access file names none of your groups");
  await look("no-group");
  assert.deepEqual(new Set((await everything((await session()).value)).map((it) => it.status)), new Set([403]));
}

/** Whether anything was shown within the session's second does not matter. */
async function expiry() {
  await context.clearCookies();
  await page.goto(`${brief}/?view=search&image=cart`);
  await signIn("sam");
  await sees("Your session has ended");
  assert.doesNotMatch(await page.locator("body").innerText(), /SAM|acme/);
  await page.goto(`${home}/?view=search&image=cart`);
  await sees("Your session has ended");
  await link("Sign in").click();
  await sees("5 workloads");
}

await run(failures, everyoneSeesTheirOwn, aTeamAndNoGroup, expiry);

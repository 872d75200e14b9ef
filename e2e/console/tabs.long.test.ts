import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { KEPT_LOGS, versionOf } from '@ebbtide/sdk';
import { Site, untilHibernated } from '../ingress/hibernation-support';
import { job, untilKept } from '../logs/scenarios';
import { deployment, pod, TestCluster } from '../support/cluster';
import { MARKUP, openConsole } from '../support/console';
import { ownImageFile } from '../support/own-image';
import { Person, takeVouchesBack } from '../support/people';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';
import { inPod, mounting, pvc, untilOutput } from '../support/volumes';

const NAME = 'tabs';
const stack = await Stack.open();
const { origin, page, newPage, signIn, visit, inspect, see, gone, press, go, fill, state, clipboard } =
  await openConsole(stack);
const [dialog, output] = [page.getByRole('dialog'), page.getByRole('region', { name: 'Output' })];
const row = (text: string) => page.getByRole('row').filter({ hasText: text });
const spec = async () => (await stack.api.getCluster(NAME)).spec;
let cluster: TestCluster;

async function open(tab: string) {
  await visit(`clusters/${NAME}/${tab}`);
  await page.reload();
}

async function confirm(verb: string, subject = NAME) {
  await press(`${verb} ${subject}`);
  await press(verb, dialog);
  await dialog.waitFor({ state: 'detached' });
}

async function openLog(podName: string) {
  await open('logs');
  await fill('Filter', podName);
  await page.getByRole('link', { name: `default/${podName}` }).click();
}

beforeAll(async () => {
  cluster = await TestCluster.create(stack, NAME, '--hold', '10m', '--sleep-after', '2s');
  await cluster.apply(pvc('data'), deployment('db', 1, mounting(['data'])));
  await untilOutput(cluster, 'db', 'echo good >/data/note; sync; cat /data/note', 'good\n');
  await signIn();
});

afterAll(async () => {
  await takeVouchesBack(stack);
  await stack.api.updateCluster(NAME, { protected: false });
  await cluster.delete();
});

it('loads in under 200 kB as sent, with all its tabs', async () => {
  const [fresh, sizes] = [await newPage(), [] as Promise<{ responseBodySize: number }>[]];
  fresh.on('requestfinished', (request) => sizes.push(request.sizes()));
  await fresh.goto(origin, { waitUntil: 'networkidle' });
  await see('Sign in with your atproto account', fresh);
  const bytes = (await Promise.all(sizes)).reduce((sum, { responseBodySize }) => sum + responseBodySize, 0);
  expect(bytes).toBeGreaterThan(50_000);
  expect(bytes).toBeLessThan(200_000);
  await fresh.close();
});

it("says when the cluster's Kubernetes version has ended", async () => {
  const version = versionOf(await stack.api.getCluster(NAME));
  // The real answer depends on today's date.
  for (const ended of [true, false]) {
    const json = [{ version, offered: true, endOfLife: '2020-01-02', ended }];
    await page.route('**/v1/versions', (route) => route.fulfill({ json }));
    await Promise.all([page.waitForResponse('**/v1/versions'), open('volumes')]);
    await see('default/data');
    await (ended ? see : gone)(`Kubernetes ${version}, which has had no security fixes since 2020-01-02.`);
    await page.unroute('**/v1/versions');
  }
});

it("shows a failed Job's output as text, and why a container did not start", async () => {
  const printed = `${MARKUP} \`a\` \x1b[2J\u202eend\n`;
  const script = `echo ${Buffer.from(printed).toString('base64')} | base64 -d; exit 3`;
  await cluster.apply(job('report', script), pod('misnamed', { container: { image: MARKUP } }));
  await untilKept(cluster, 'job/report', { exitCode: 3, complete: true });
  await untilKept(cluster, 'misnamed', { reason: 'InvalidImageName' });
  await open('logs');
  await see('Error, exit 3', row('job/report'));
  await inspect('logs');
  await fill('Filter', 'nothing');
  await see('No run matches the filter.');

  await openLog('report');
  expect(await output.textContent()).toBe(`${MARKUP} \`a\` \\x1b[2J\\u202eend\n`);
  await see('It ended with exit code 3');
  const [download] = await Promise.all([page.waitForEvent('download'), press('Download')]);
  expect(readFileSync(await download.path(), 'utf8')).toBe(printed);
  await inspect('log');

  await openLog('misnamed');
  await see(MARKUP);
  expect(await page.locator('main img').count()).toBe(0);
  await cluster.kubectl('delete', 'pod/misnamed', '--wait=false');
});

it('opens the largest log at its end, follows it, and holds it still while the user reads further up', async () => {
  const script = 'yes $(printf %0100d 0) | head -n 12000; echo first';
  await cluster.apply(pod('talker', { script }));
  await untilKept(cluster, 'talker', { bytes: KEPT_LOGS.containerBytes, truncated: true });
  const say = (word: string) => inPod(cluster, 'talker', `echo ${word} >/proc/1/fd/1`);
  const untilEndsWith = (word: string) =>
    eventually(async () => expect((await output.textContent())!.slice(-20)).toContain(`${word}\n`));
  const scrollTo = (top: number) => page.evaluate(`document.querySelector('.log').scrollTop = ${top}`);
  await openLog('talker');
  await see('Only the last 1 MiB of its output are kept.');
  await say('second');
  await untilEndsWith('second');
  expect((await output.textContent())!.length).toBe(KEPT_LOGS.containerBytes);
  const [box, last] = [await output.boundingBox(), await output.locator('span').last().boundingBox()];
  expect(last!.y + last!.height).toBeLessThan(box!.y + box!.height);

  await scrollTo(-2_000);
  await say('third');
  await see('Scroll to the end for its newest output.');
  await untilEndsWith('second');
  await scrollTo(0);
  await untilEndsWith('third');
  await cluster.kubectl('delete', 'pod/talker', '--wait=false');
});

it('lists and deletes loaded images, and shows the command that loads one', async () => {
  await open('images');
  await see('No image has been loaded.');
  await press(`Copy docker save app:1 | ebb image load ${NAME} -`);
  expect(await clipboard()).toBe(`docker save app:1 | ebb image load ${NAME} -`);
  await stack.ebb('image', 'load', NAME, await ownImageFile(stack.dir, 'app:1'));
  await see('docker.io/library/app:1');
  await inspect('images');

  // The gateway refuses such a name, so only a faulty one would send it.
  const loaded = await stack.api.listImages(NAME);
  const json = { ...loaded, images: [{ ...loaded.images[0], name: `${MARKUP}\x1b[2J` }] };
  await page.route('**/images', (route) => route.fulfill({ json }));
  await page.reload();
  await see(`${MARKUP}\\x1b[2J`);
  await page.unroute('**/images');

  await page.reload();
  await confirm('Delete', 'docker.io/library/app:1');
  await see('No image has been loaded.');
  expect((await stack.api.listImages(NAME)).images).toEqual([]);
});

it('shows how full each volume is, and why one is not provisioned', async () => {
  await cluster.apply(pvc('raw', '64Mi', { volumeMode: 'Block' }));
  await inPod(cluster, 'deployment/db', 'dd if=/dev/urandom of=/data/large bs=1M count=20; sync');
  await open('volumes');
  await eventually(() => see(/^2\d(\.\d)? MiB of 64 MiB$/, row('default/data')));
  await see(`${NAME}-node1`, row('default/data'));
  await see('Pending', row('default/raw'));
  await see(/block/i, row('default/raw'));
  await inspect('volumes');
  await cluster.kubectl('delete', 'pvc/raw');
});

it('sets the schedule of backups, takes one, and restores a volume from it once that is detached', async () => {
  await open('backups');
  await see('A backup is stored every 24h');
  await fill('Back up every', '5s');
  await press('Save');
  await see(/“Back up every” must be a duration from 1m/);
  await fill('Back up every', '0');
  await fill('Backups kept', '3');
  await press('Save');
  await see(/only on request, and before an upgrade\. It keeps up to 3 backups/);
  expect((await spec()).backups).toEqual({ every: '0', keep: 3 });

  await confirm('Back up');
  await page.getByRole('button', { name: /^Restore from / }).waitFor();
  await gone('A backup was requested');
  await inspect('backups');
  const [backup] = await stack.api.listBackups(NAME);
  await inPod(cluster, 'deployment/db', 'echo spoiled >/data/note; sync');

  await press(`Restore from ${backup!.name}`);
  await see(`ebb cluster backup ${NAME} --stored ${backup!.name}`);
  await fill('Type its name', 'other');
  await press('Replace its data');
  await see('That is not data.');
  await fill('Type its name', 'data');
  await press('Replace its data');
  await see(/is attached to the node/, dialog);
  await inspect('restore');
  await cluster.kubectl('scale', 'deployment/db', '--replicas=0');
  await eventually(async () => expect((await stack.api.listVolumes(NAME))[0]!.node).toBeUndefined());
  await press('Replace its data');
  await see("default/data has the backup's data again");
  await cluster.kubectl('scale', 'deployment/db', '--replicas=1');
  await untilOutput(cluster, 'db', 'cat /data/note', 'good\n');
  expect(await stack.api.listBackups(NAME)).toEqual([backup]);
});

it('sets, extends and removes a TTL, and protects the cluster', async () => {
  await open('lifetime');
  await fill('Delete after', 'soon');
  await press('Set');
  await see(/“Delete after” must be a duration/);
  await fill('Delete after', '8h');
  await press('Set');
  await press('Cancel', dialog);
  await dialog.waitFor({ state: 'detached' });
  expect((await spec()).expiresAt).toBeUndefined();
  const setTtl = async () => {
    await fill('Delete after', '8h');
    await press('Set');
    await press('Set the TTL', dialog);
    await see('It will be deleted with all its data');
  };
  await setTtl();
  await inspect('lifetime');

  const first = (await spec()).expiresAt!;
  await press('Extend to 8h from now');
  await eventually(async () => expect((await spec()).expiresAt! > first).toBe(true));
  await page.locator('[aria-disabled=true]').first().waitFor({ state: 'detached' });
  await press('Remove the TTL');
  await gone('It will be deleted with all its data');

  await setTtl();
  await press('Protect');
  await see("A protected cluster can't have a TTL.");
  expect(await spec()).toMatchObject({ protected: true });
  expect((await spec()).expiresAt).toBeUndefined();
  await confirm('Unprotect');
  await page.getByRole('button', { name: `Delete ${NAME}` }).waitFor();
});

it('shows a person with whom it is shared only what a role may read', async () => {
  const [guest, theirs] = [await Person.signedIn(stack, 'reader'), await newPage()];
  await stack.api.share(NAME, { account: guest.did, role: 'view' });
  await signIn(theirs, guest.api);
  await visit(`clusters/${NAME}@${stack.account}/backups`, theirs);
  await go('Volumes', theirs);
  await see('default/data', theirs);
  await go('Logs', theirs);
  await theirs.getByRole('link', { name: 'default/db' }).first().click();
  await see('Container app', theirs);
  await go('Images', theirs);
  await see('No image has been loaded.', theirs);
  const tabs = await theirs
    .getByRole('navigation', { name: 'This cluster' })
    .getByRole('link')
    .allInnerTexts();
  expect(tabs).toEqual(['Overview', 'Logs', 'Volumes', 'Images']);
  await theirs.close();
});

it('hibernates the cluster, wakes it by no tab, and gives the cause of each wake', async () => {
  const site = await Site.deploy(cluster);
  await cluster.apply(pod('chore'));
  await cluster.untilReady('chore');
  await open('hibernation');
  await see('It does not hibernate by itself.');
  await fill('Hibernate after', '1h');
  await fill('Most wakes a day', 'many');
  await press('Save');
  await see(/“Most wakes a day” must be a whole number/);
  await fill('Most wakes a day', '5');
  await press('Save');
  await see('It hibernates once it has been unused for 1h.');
  await see(/In use: .*default\/chore/);
  await press(`Hibernate ${NAME}`);
  await press('Hibernate', dialog);
  await see(/can't hibernate now.*default\/chore/, dialog);
  await press('Cancel', dialog);
  await cluster.kubectl('delete', 'pod/chore');
  await gone(/default\/chore/);
  await confirm('Hibernate');
  await see('It has been hibernating since');
  await untilHibernated(cluster);

  const { asleepSince, usedUntil } = await cluster.status();
  const shown = {
    Logs: 'deployment/db',
    Volumes: 'No node',
    Images: 'No image has been loaded.',
    Backups: 'only on request',
    Lifetime: 'It has no TTL',
    Hibernation: 'It has never been woken',
  };
  for (const [tab, text] of Object.entries(shown)) await go(tab).then(() => see(text));
  expect(await cluster.status()).toMatchObject({ reason: 'asleep', asleepSince, usedUntil });

  await site.expectHello();
  await see('A request for / to Ingress default/web', row('An Ingress'));
  await see('1 of 5 wakes by traffic today');
  await state('Awake');
  await inspect('hibernation');
});

it('offers to keep logs again', async () => {
  await stack.api.updateCluster(NAME, { keepLogs: false });
  await open('logs');
  await press('Keep logs');
  await page.getByLabel('Filter').waitFor();
  expect((await spec()).keepLogs).toBe(true);
});

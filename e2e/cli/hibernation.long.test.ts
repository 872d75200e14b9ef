import { join } from 'node:path';
import { afterAll, expect, it } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import { ingress, ingressPortsOf, path, untilUrl, visit } from '../support/ingress';
import { eventually, ROOT, sh, start } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const { env } = stack;
const ports = ingressPortsOf(stack);
const PREVIEW = join(ROOT, 'examples/preview/preview.sh');

afterAll(() =>
  Promise.all(['book', 'pr-7'].map((name) => stack.tryEbb(['cluster', 'delete', name, '--wait']))),
);

it.concurrent('hibernates the guestbook at a command, and shows its addresses and its wakes', async () => {
  const flags = ['--idle-after', '1h', '--max-wakes-per-day', '5', '--sleep-after', 'never'];
  const cluster = await TestCluster.create(stack, 'book', ...flags);
  await cluster.kubectl('apply', '-f', join(ROOT, 'examples/guestbook.yaml'));
  await cluster.apply(ingress('broken', [path('/', 'absent')]));
  const [url, broken] = [await untilUrl(cluster, 'guestbook'), await untilUrl(cluster, 'broken')];
  expect((await visit(ports, url, { method: 'POST', body: 'one' })).body).toBe('one\n');
  expect(await stack.ebb('explain', 'book')).toContain('Hibernation is on:');

  expect(await stack.tryEbb(['cluster', 'sleep', 'book', '--wait'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^book +Ready \(hibernating\) +\S+ +1h /m),
    stderr: expect.stringContaining('its --sleep-after is never'),
  });
  expect(await cluster.guests()).toEqual([]);
  expect(await stack.ebb('explain', 'book')).toMatch(/^The cluster is hibernating/);
  const listed = await stack.ebb('urls', 'book');
  expect(listed).toMatch(new RegExp(`^default +ingress/guestbook +- +${url}$`, 'm'));
  expect(listed).toContain(`Problems of ${broken}:\n  Service absent does not exist`);
  expect(await stack.ebbJson('urls', 'book')).toEqual(await stack.api.listUrls('book'));

  await stack.ebb('cluster', 'set', 'book', '--sleep-after', 'none');
  expect(await stack.ebbJson('cluster', 'sleep', 'book', '--wait')).toMatchObject({
    status: { reason: 'asleep' },
  });
  expect((await visit(ports, url, { method: 'POST', body: 'two' })).body).toBe('one\ntwo\n');
  expect(await stack.ebb('cluster', 'get', 'book')).toMatch(
    /Z +Ingress +A request for \/ to Ingress default\/guestbook.*\n\n.*: 1 of at most 5\n$/,
  );

  const sleeping = start('ebb', ['cluster', 'sleep', 'book', '--wait'], { env });
  await eventually(() => expect(sleeping.output.stderr).toContain('Waiting for'));
  expect((await visit(ports, url)).body).toBe('one\ntwo\n');
  expect(await sleeping.done).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('was woken again. A request for /'),
  });
});

it.concurrent('keeps a preview environment at one URL from the first push until the close', async () => {
  const up = async (revision: string) => (await sh(PREVIEW, ['up', '7', revision], { env })).trim();
  const url = await up('1234567');
  expect((await visit(ports, url)).body).toBe('This is revision 1234567.\n');

  const cluster = await TestCluster.open(stack, 'pr-7');
  await stack.ebb('cluster', 'sleep', 'pr-7', '--wait');
  expect((await stack.api.getCluster('pr-7')).spec.idleAfter).toBe('15m');
  expect((await visit(ports, `${url}/robots.txt`)).status).toBe(503);
  expect(await cluster.guests()).toEqual([]);

  expect(await up('abcdef0')).toBe(url);
  await eventually(async () => expect((await visit(ports, url)).body).toBe('This is revision abcdef0.\n'));

  await sh(PREVIEW, ['down', '7'], { env });
  await expect(stack.api.getCluster('pr-7')).rejects.toMatchObject({ code: 'not-found' });
  await eventually(async () => expect((await visit(ports, url)).status).toBe(404));
  expect((await start(PREVIEW, ['down', '7'], { env }).done).code).toBe(0);
});

it.each([
  [['up', '7'], {}, /^Usage/],
  [['down', 'main'], {}, /^NUMBER must be/],
  [['up', '8', "a'b"], {}, /REVISION and IMAGE may contain only/],
  [['down', '8'], { EBB_TOKEN: 'stale' }, /a token from this gateway/],
])('ends the preview script with an error for %j %j', async (args, more, message) => {
  const { code, stderr } = await start(PREVIEW, args, { env: { ...env, ...more } }).done;
  expect([code === 0, stderr]).toEqual([false, expect.stringMatching(message)]);
});

import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { deployment, IMAGE, pod, TestCluster } from '../support/cluster';
import { MARKUP, openConsole } from '../support/console';
import { ingress, ingressPortsOf, path, untilUrl, visit as request } from '../support/ingress';
import { eventually, sh } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const { page, signIn, visit, see, gone, state, inspect, press, clipboard } = await openConsole(stack);

const card = (name: string) => page.getByRole('region', { name, exact: true });
const workload = (name: string) =>
  card('Workloads')
    .getByRole('row')
    .filter({ has: page.getByText(name, { exact: true }) });
const untilText = (locator: ReturnType<typeof card>, pattern: RegExp) =>
  locator.filter({ hasText: pattern }).waitFor();
const untilServed = (url: string) =>
  eventually(async () => {
    const { status, body } = await request(ingressPortsOf(stack), url);
    expect(status).toBe(200);
    return body;
  });

beforeAll(() => signIn());

describe("a cluster's overview", () => {
  const node = card('Nodes').getByRole('article');
  let cluster: TestCluster;

  beforeAll(async () => {
    cluster = await TestCluster.create(stack, 'apps', '--max-nodes=1', '--max-price=20', '--hold=1h');
    await visit('clusters/apps');
  });
  afterAll(() => stack.tryEbb(['cluster', 'delete', 'apps', '--wait']));

  it('shows the commands that take an empty cluster to an application with an address', async () => {
    await see('Run your first application');
    await inspect('first-commands');
    await press("Copy the application's commands");
    const commands = (await clipboard()).replace('busybox', IMAGE);
    await sh('sh', ['-ec', commands], { env: cluster.env });

    await untilText(workload('hello'), /Deployment\s*Running\s*1 of 1/);
    const url = await untilUrl(cluster, 'hello');
    expect(await card('Addresses').getByRole('link').getAttribute('href')).toBe(url);
    expect(await untilServed(url)).toBe('Hello\n');
    await untilText(card('Cost'), /Now\s*20 an hour/);
    const titles = await page.getByRole('heading', { level: 2 }).allInnerTexts();
    expect(titles.slice(0, 3)).toEqual(['Addresses', 'Workloads', 'Cost']);
  });

  it('says when a node is replaced', async () => {
    await see(/^Replaced in 2[23]h$/, node);
  });

  it('gives the state and the reason of each pod that does not run, and of a cordoned node', async () => {
    await cluster.apply(
      pod('crasher', { script: 'exit 3' }),
      pod('absent', { container: { image: 'ebbtide.local/absent:1' } }),
      pod('large', { cpu: '3' }),
    );
    const crash = /(CrashLoopBackOff|Error)\)?Container app ended with status 3/;
    const pull = /(ErrImagePull|ImagePullBackOff)\)?Container app can't start.*absent:1/;
    for (const [name, pattern] of Object.entries({ crasher: crash, absent: pull })) {
      await untilText(workload(name), pattern);
      await untilText(node.getByRole('listitem').filter({ hasText: name }), pattern);
    }
    await untilText(workload('large'), /OverLimit.*max-(nodes|price)/);
    await cluster.kubectl('cordon', 'apps-node1');
    await untilText(node, /Cordoned.*It is cordoned, so it gets no new pod/);
    await inspect('failing');

    await visit('');
    await untilText(
      page.getByRole('link', { name: /^apps/ }),
      /absent: (ErrImagePull|ImagePullBackOff), crasher: (CrashLoopBackOff|Error), large: OverLimit · 1 cordoned node/,
    );
    await inspect('failing-in-list');
    await cluster.kubectl('uncordon', 'apps-node1');
    await cluster.kubectl('delete', 'pod', 'crasher', 'absent', 'large');
    await gone(/OverLimit|cordoned/);
  });

  it('names the pod that waits now, after it has replaced one of the same size', async () => {
    await visit('clusters/apps');
    await cluster.apply(deployment('huge', 1, { cpu: '64' }));
    const waiting = () =>
      eventually(async () => (await cluster.get('pods', '-l', 'app=huge')).items[0].metadata.name as string);
    const first = await waiting();
    await see(first, card('Why pods wait'));
    await cluster.kubectl('delete', 'pod', first);
    await see(await waiting(), card('Why pods wait'));
    await gone(first);
  });

  it('keeps the nodes visible in the chart while a pod asks for 64 CPUs', async () => {
    await see(/Up to 4 cores\. Demand went off the scale, to 64(\.\d)? cores/);
    const heightOf = (selector: string) =>
      page.evaluate<number>(`document.querySelector('svg.cores ${selector}').getBBox().height`);
    expect([await heightOf('.supply .area'), await heightOf('.demand .area')]).toEqual([500, 1_000]);
    await cluster.kubectl('delete', 'deployment/huge');
  });

  it('shows markup in image names, addresses and their problems as text', async () => {
    await cluster.apply(
      pod('marked', { container: { image: MARKUP } }),
      ingress('marked', [path(`/${MARKUP}`, 'hello', 'ImplementationSpecific', 8080)], {
        host: '*.marked.test',
      }),
    );
    await untilText(workload('marked'), /InvalidImageName/);
    expect(await workload('marked').getByRole('cell').last().innerText()).toBe(MARKUP);
    await see(MARKUP, node);
    await see('https://*.marked.test', card('Addresses'));
    expect(await card('Addresses').getByRole('link', { name: '*' }).count()).toBe(0);

    // Kubernetes refuses such hosts, so only a gateway that misbehaves could send them.
    const urls = [`https://${MARKUP}`, 'javascript:alert(1)'];
    const json = urls.map((url) => ({
      kind: 'Ingress',
      namespace: 'a',
      name: MARKUP,
      url,
      problems: [MARKUP],
    }));
    await page.route('**/urls', (route) => route.fulfill({ json }));
    for (const url of urls) await see(url, card('Addresses'));
    expect(await card('Addresses').getByRole('link').count()).toBe(0);
    expect(await page.locator('main img').count()).toBe(0);
    await page.unroute('**/urls');
  });

  it('says when an idle node is released', async () => {
    await cluster.kubectl('delete', 'deployments,pods', '--all');
    await see(/^Released in (59|60)m$/, node);
  });
});

describe('an application that hibernates', () => {
  afterAll(() => stack.tryEbb(['cluster', 'delete', 'guestbook', '--wait']));

  it('shows its address, workloads and cost without being woken, and then its wake', async () => {
    const cluster = await TestCluster.create(stack, 'guestbook', '--idle-after=15m');
    await cluster.kubectl('apply', '-f', 'examples/guestbook.yaml');
    await cluster.apply(deployment('search', 2, { cpu: '400m' }));
    const url = await untilUrl(cluster, 'guestbook');
    await untilServed(url);
    await stack.ebb('cluster', 'sleep', 'guestbook');
    await cluster.untilAsleep();
    const { asleepSince, usedUntil } = await cluster.status();

    await visit('clusters/guestbook');
    await state('Hibernating');
    await see(url, card('Addresses'));
    await untilText(workload('guestbook'), /Hibernating\s*0 of 1/);
    await untilText(workload('search'), /Hibernating\s*0 of 2/);
    await untilText(card('Cost'), /Now\s*0 an hour\s*So far\s*(0\.\d|[1-9])/);
    await inspect('hibernating');
    expect(await cluster.status()).toMatchObject({ reason: 'asleep', asleepSince, usedUntil });

    await untilServed(url);
    await state('Awake');
    await untilText(workload('guestbook'), /Running\s*1 of 1/);
    await untilText(workload('search'), /Running\s*2 of 2/);
    await gone('Why pods wait');
    await inspect('woken');
  });
});

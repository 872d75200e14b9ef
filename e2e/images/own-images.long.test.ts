import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { GUEST } from '@ebbtide/node-bundle';
import { ensureTestTools } from '@ebbtide/toolchain';
import { IMAGE, pod, TestCluster } from '../support/cluster';
import { lane } from '../support/lanes';
import { eventually, sh } from '../support/shell';
import { Stack } from '../support/stack';
import { imagePrinting, loadReplaceAndDelete, outputOf, pullErrorOf } from './own-images';

const stack = await Stack.open();
const it = lane(stack, 'own-images', '--hold', '10m', '--max-nodes', '1');
const skopeo = (await ensureTestTools())['skopeo']!;
const AS_ROOT = { spec: { hostPID: true }, container: { securityContext: { privileged: true } } };
const CTR = `$(ls ${GUEST.providerCache}/sha256/*/bin/ctr | head -1) --namespace k8s.io`;
/** A guest has no way out, so the registry of the tests is on its own loopback interface. */
const REGISTRY = 'localhost:5999';

const load = async (cluster: string, name: string, word: string) =>
  (await stack.ebbJson('image', 'load', cluster, await imagePrinting(stack, name, word)))[0];

it('runs a loaded image, takes a new one under its tag, and deletes it', loadReplaceAndDelete);

it("runs skopeo's OCI archive by tag and by digest, and fetches no image that no pod needs", async (cluster) => {
  const oci = join(stack.dir, 'oci.tar');
  const source = await imagePrinting(stack, 'source:1', 'oci');
  await sh(skopeo, ['copy', `docker-archive:${source}`, `oci-archive:${oci}:ghcr.io/me/app:1`]);
  const [{ digest }] = await stack.ebbJson('image', 'load', cluster.name, oci);
  const unused = await load(cluster.name, 'ghcr.io/me/unused:1', 'unused');
  expect(await outputOf(cluster, 'by-tag', { image: 'ghcr.io/me/app:1' })).toBe('oci');
  const byDigest = { image: `ghcr.io/me/app@${digest}`, imagePullPolicy: 'Always' };
  expect(await outputOf(cluster, 'by-digest', byDigest)).toBe('oci');

  await cluster.apply(pod('root', AS_ROOT));
  await cluster.untilReady('root');
  const content = await cluster.onGuestOf('root', `${CTR} content list --quiet`);
  expect(content).toContain(digest);
  expect(content).not.toContain(unused.id);
});

it('refuses a truncated archive, and keeps the old image', async (cluster) => {
  const file = await imagePrinting(stack, 'ghcr.io/me/app:1', 'truncated');
  writeFileSync(file, readFileSync(file).subarray(0, 500_000));
  await expect(stack.ebb('image', 'load', cluster.name, file)).rejects.toThrow('The archive is truncated');
  expect(await outputOf(cluster, 'kept', { image: 'ghcr.io/me/app:1', imagePullPolicy: 'Always' })).toBe(
    'oci',
  );
});

it("sends other names to their registry, with the pod's pull secret", async (cluster) => {
  await load(cluster.name, `${REGISTRY}/loaded:1`, 'loaded');
  const answer = `while read -r line && [ \${#line} -gt 1 ]; do echo "$line" >>/tmp/requests; done
printf 'HTTP/1.1 401 Unauthorized\\r\\nWWW-Authenticate: Basic realm="test"\\r\\nConnection: close\\r\\nContent-Length: 0\\r\\n\\r\\n'`;
  const script = `cat >/tmp/answer <<'END'\n${answer}\nEND\nnc -ll -p 5999 -e sh /tmp/answer &`;
  await cluster.apply(pod('registry', { script, spec: { hostNetwork: true } }));
  await cluster.untilReady('registry');
  const login = [`--docker-server=${REGISTRY}`, '--docker-username=ann', '--docker-password=secret'];
  await cluster.kubectl('create', 'secret', 'docker-registry', 'login', ...login);
  await cluster.kubectl(
    'patch',
    'serviceaccount',
    'default',
    '-p',
    '{"imagePullSecrets":[{"name":"login"}]}',
  );

  expect(await outputOf(cluster, 'loaded', { image: `${REGISTRY}/loaded:1` })).toBe('loaded');
  expect(await pullErrorOf(cluster, 'private', { image: `${REGISTRY}/private:1` })).toContain('401');
  const requests = await cluster.kubectl('exec', 'registry', '--', 'cat', '/tmp/requests');
  expect(requests).toContain(`Authorization: Basic ${btoa('ann:secret')}`);
  expect(requests).not.toMatch(/loaded|ebbtide-mirror/i);
});

it("keeps pods away from the node's mirror, also on the host's network", async (cluster) => {
  const hosts = await cluster.onGuestOf('root', `cat ${GUEST.registryHosts}/ghcr.io/hosts.toml`);
  const url = `${/http:[^"]+/.exec(hosts)![0]}/v2/me/app/manifests/1?ns=ghcr.io`;
  const fetchIn = (name: string) => cluster.kubectl('exec', name, '--', 'wget', '-T', '5', '-O-', url);
  await expect(fetchIn('root')).rejects.toThrow('refused');
  await expect(fetchIn('registry')).rejects.toThrow('403');
});

it('takes a change after a restart of the gateway', async (cluster) => {
  const killed = stack.folder.daemon('gateway').pid()!;
  process.kill(killed, 'SIGKILL');
  await eventually(() => expect(stack.folder.daemon('gateway').pid() ?? killed).not.toBe(killed));
  await eventually(() => load(cluster.name, 'ghcr.io/me/app:1', 'restarted'));
  await eventually(async () =>
    expect(await cluster.onGuestOf('root', `${CTR} images list --quiet`)).not.toContain('ghcr.io/me/app:1'),
  );
  expect(await outputOf(cluster, 'restarted', { image: 'ghcr.io/me/app:1' })).toBe('restarted');
});

it("replaces an image of the provider's cache", async (cluster) => {
  await load(cluster.name, IMAGE, 'replaced');
  expect(await outputOf(cluster, 'replaced', { image: IMAGE })).toBe('replaced');
});

it('gives no other cluster the images, does not wake a cluster, and erases them with it', async () => {
  const other = await TestCluster.create(stack, 'other-images', '--sleep-after', '5s');
  await other.untilAsleep();
  await load(other.name, 'own:1', 'own');
  await load(other.name, 'deleted:1', 'deleted');
  await stack.ebb('image', 'delete', other.name, 'deleted:1');
  expect(await stack.ebbJson('image', 'list', other.name)).toMatchObject([
    { name: 'docker.io/library/own:1' },
  ]);
  expect([(await other.status()).reason, await other.programs()]).toEqual(['asleep', []]);

  expect(await pullErrorOf(other, 'foreign', { image: `${REGISTRY}/loaded:1` })).toContain(
    'connection refused',
  );
  const layout = stack.folder.data('gateway/images', other.id);
  expect(await sh(skopeo, ['inspect', `oci:${layout}:docker.io/library/own:1`])).toContain('"linux"');
  await other.delete();
  expect(existsSync(layout)).toBe(false);
});

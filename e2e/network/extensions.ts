import { expect } from '@jest/globals';
import { createAuthority, issue } from '@ebbtide/pki';
import type { TestCluster } from '../support/cluster';
import type { Installation } from '../support/installation';
import { nodeDeployment, service } from '../support/node-pods';
import { eventually } from '../support/shell';

const ca = await createAuthority('hooks');
const tls = await issue(ca, { hosts: ['hook.default.svc'], usage: 'server' });
const caBundle = btoa(ca.cert);
const clientConfig = (path: string) => ({ caBundle, service: { namespace: 'default', name: 'hook', path } });

/** An admission webhook, a conversion webhook and an aggregated API in one. */
const SERVER = `import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
createServer(${JSON.stringify(tls)}, async (incoming, outgoing) => {
  const send = (body) => outgoing.setHeader('content-type', 'application/json').end(JSON.stringify(body));
  if (incoming.url.endsWith('/v1/greeting')) return send({ hello: incoming.headers['x-remote-user'] });
  if (incoming.method === 'GET') return send({ kind: 'APIResourceList', groupVersion: 'greeter.example.com/v1', resources: [] });
  const { apiVersion, kind, request } = await json(incoming);
  const response = request.objects
    ? { result: { status: 'Success' }, convertedObjects: request.objects.map((each) => ({ ...each, apiVersion: request.desiredAPIVersion, converted: true })) }
    : { allowed: request.name !== 'unwelcome', status: { message: 'the hook says no' } };
  send({ apiVersion, kind, response: { uid: request.uid, ...response } });
}).listen(8443);`;

const server = (replicas: number) =>
  nodeDeployment('hook', replicas, SERVER, {
    container: { startupProbe: { tcpSocket: { port: 8443 }, periodSeconds: 1, failureThreshold: 60 } },
  });

/** It starts in a cluster with no nodes. */
export async function webhookThatMatchesEverything(cluster: TestCluster<Installation>) {
  const tryMap = (name: string) => cluster.kubectl('create', 'configmap', name, '--dry-run=server');
  await cluster.apply(service('hook', 'hook', [{ port: 443, targetPort: 8443 }]), {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'everything' },
    webhooks: [
      {
        name: 'everything.example.com',
        clientConfig: clientConfig('/admit'),
        rules: [{ apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*/*'] }],
        failurePolicy: 'Fail',
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      },
    ],
  });
  await eventually(() => expect(tryMap('welcome')).rejects.toThrow('no endpoints available'));
  expect((await cluster.get('nodes')).items).toEqual([]);
  await eventually(() => cluster.apply(server(1)));
  // Nothing else gets past it meanwhile.
  await expect(cluster.kubectl('run', 'other', '--image=none', '--dry-run=server')).rejects.toThrow(
    'failed calling webhook',
  );

  await eventually(
    () => expect(tryMap('unwelcome')).rejects.toThrow('denied the request: the hook says no'),
    180_000,
  );
  await tryMap('welcome');
  await eventually(async () => {
    const [{ matchConditions }] = (await cluster.get('validatingwebhookconfiguration', 'everything'))
      .webhooks;
    expect(matchConditions[0].expression).not.toContain('labels');
  });

  // A webhook with a URL is called from a node. The error about its certificate's name shows that it answered.
  const url = `https://${(await cluster.get('service', 'hook')).spec.clusterIP}/`;
  const patch = JSON.stringify([
    { op: 'replace', path: '/webhooks/0/clientConfig', value: { caBundle, url } },
  ]);
  await cluster.kubectl('patch', 'validatingwebhookconfiguration', 'everything', '--type=json', '-p', patch);
  await eventually(() => expect(tryMap('welcome')).rejects.toThrow('cannot validate certificate for 10.96.'));
  await cluster.kubectl('delete', 'validatingwebhookconfiguration', 'everything');
  await eventually(() => tryMap('unwelcome'));
}

/** It needs the server that the scenario above leaves, and removes it. */
export async function conversionAndAggregation(cluster: TestCluster<Installation>) {
  const version = (name: string, storage: boolean) => ({
    name,
    storage,
    served: true,
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
  });
  await cluster.apply(
    {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'things.example.com' },
      spec: {
        group: 'example.com',
        scope: 'Cluster',
        names: { kind: 'Thing', plural: 'things' },
        versions: [version('v1', true), version('v2', false)],
        conversion: {
          strategy: 'Webhook',
          webhook: { conversionReviewVersions: ['v1'], clientConfig: clientConfig('/convert') },
        },
      },
    },
    {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: 'v1.greeter.example.com' },
      spec: {
        group: 'greeter.example.com',
        version: 'v1',
        caBundle,
        service: { namespace: 'default', name: 'hook' },
        groupPriorityMinimum: 100,
        versionPriority: 100,
      },
    },
  );
  const raw = async (path: string) => JSON.parse(await cluster.kubectl('get', '--raw', path));
  await eventually(() =>
    cluster.apply({ apiVersion: 'example.com/v1', kind: 'Thing', metadata: { name: 'one' } }),
  );
  expect(await raw('/apis/example.com/v2/things/one')).toMatchObject({
    apiVersion: 'example.com/v2',
    converted: true,
  });
  await eventually(async () =>
    expect(await raw('/apis/greeter.example.com/v1/greeting')).toEqual({
      hello: expect.stringContaining('ebbtide-grant-owner'),
    }),
  );
  await cluster.kubectl('delete', 'apiservice/v1.greeter.example.com', 'crd/things.example.com');
  await cluster.kubectl('delete', 'deployment/hook');
}

import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import type { KubeAccess } from '@ebbtide/controller-kit';
import { WORKLOAD_FILES, type Hosting, type Tenant } from '@ebbtide/hosting';
import {
  containerOf,
  DeploymentRunner,
  librariesOf,
  ProcessRunner,
  type Pod,
  type Program,
  type ProgramRunner,
} from '@ebbtide/programs';
import type { Cluster } from '@ebbtide/sdk';
import type { SecretsSettings } from '../settings';

const name = 'external-secrets';
/** ESO's memory limit in the `process` runtime. Its GOMEMLIMIT is half of this. */
const MEMORY_BYTES = 2 ** 30;

/**
 * ESO runs in the same runtime as the control planes. As a Deployment it is not in their pod, so that a cluster's
 * first secret does not restart its API server, and so that a NetworkPolicy can keep ESO from etcd.
 */
export function esoRunner(settings: SecretsSettings, hosting: Hosting): ProgramRunner {
  const { runtime, pods, esoImage, bubblewrap, externalSecrets: program = '', join: joined } = settings;
  const podOf = (eso: Program): Pod => ({ containers: [containerOf({ name, image: esoImage }, eso)] });
  if (runtime === 'kubernetes') return new DeploymentRunner({ name, pods, podOf, causeIn }, hosting);
  const env = { SSL_CERT_FILE: `${WORKLOAD_FILES}/roots.crt`, GOMEMLIMIT: String(MEMORY_BYTES / 2) };
  let libraries: Promise<Record<string, string>> | undefined;
  return new ProcessRunner(
    {
      name,
      bubblewrap,
      locate: async () => ({ program, mounts: await (libraries ??= librariesOf(program)), args: [], env }),
      dataLimitBytes: MEMORY_BYTES,
      causeIn,
    },
    // Services with different values of `EBBTIDE_JOIN` use different folders.
    join(settings.stateDir, name, typeof joined === 'string' ? joined : `${joined.namespace}.${joined.name}`),
  );
}

export function esoProgram(
  { runtime, vaultUrl }: SecretsSettings,
  cluster: Cluster,
  { instanceId, api }: Tenant,
  token: string,
): Program {
  // An error may quote a secret, and a pod's log does not pass through `causeIn`.
  const level = runtime === 'process' ? 'error' : 'fatal';
  return {
    cluster,
    revision: instanceId,
    args: ['--metrics-addr=0', '--live-addr=0', `--loglevel=${level}`, '--concurrent=4'],
    env: { HOME: '/', KUBECONFIG: `${WORKLOAD_FILES}/kubeconfig`, GOGC: '50' },
    files: {
      token,
      kubeconfig: kubeconfigOf(api.access),
      // ESO's container image has its own root certificates.
      ...(runtime === 'process' && { 'roots.crt': rootCertificates.join('\n') }),
    },
    calls: [api.access.server, vaultUrl],
  };
}

function kubeconfigOf({ server, serverName, ca = '' }: KubeAccess): string {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'tenant',
    contexts: [{ name: 'tenant', context: { cluster: 'tenant', user: 'eso' } }],
    clusters: [
      {
        name: 'tenant',
        cluster: { server, 'tls-server-name': serverName, 'certificate-authority-data': btoa(ca) },
      },
    ],
    users: [{ name: 'eso', user: { tokenFile: `${WORKLOAD_FILES}/token` } }],
  });
}

/** ESO's log of a sync may quote a secret value, so only the lines that say why it can't start are kept. */
export function causeIn(line: string): string | undefined {
  const isOfStart =
    /^(unshare|bwrap|ip|spawn|Can't listen|Error: unknown flag|fatal error: .*memory)\b|"logger":"(setup|controller-runtime\.client\.config)"/.test(
      line,
    );
  return isOfStart ? line.replace(/,"stacktrace":.*/, '').slice(0, 512) : undefined;
}

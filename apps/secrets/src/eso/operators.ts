import type { KubeAccess } from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';

/** One cluster's ESO, kept running. It can reach its API server and the vault. */
export interface Operator {
  /** Whether it runs, as far as can be told from outside. */
  readonly isWorking: boolean;
  /** Why it does not, until it works again. */
  readonly failure: string | undefined;
  /** Starts it unless it has been started. ESO reads a new token by itself. */
  run(token: string): Promise<void>;
  stop(): void;
}

/** Where ESO runs: in the same runtime as the control planes. */
export abstract class Operators {
  abstract operatorFor(tenant: Tenant, onChange: () => void): Operator;

  /** Stops one that outlives its `Operator`, whichever run of the service started it. */
  abstract stopInherited(clusterId: string): Promise<void>;
}

export const ESO_ARGS = ['--metrics-addr=0', '--live-addr=0', '--loglevel=error', '--concurrent=4'];

export function esoEnvironment(folder: string): Record<string, string> {
  return { HOME: '/', KUBECONFIG: `${folder}/kubeconfig`, GOGC: '50' };
}

export function esoKubeconfig({ server, serverName, ca = '' }: KubeAccess, folder: string): string {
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
    users: [{ name: 'eso', user: { tokenFile: `${folder}/token` } }],
  });
}

/** What ESO logs of a sync may quote a value, so its log is dropped. Only why it can't start is kept. */
export function causeIn(line: string): string | undefined {
  const isOfStart =
    /^(unshare|bwrap|ip|spawn|Can't listen|Error: unknown flag)\b|"logger":"(setup|controller-runtime\.client\.config)"/.test(
      line,
    );
  return isOfStart ? line.replace(/,"stacktrace":.*/, '').slice(0, 512) : undefined;
}

export function failureOf(how: string, cause: string | undefined): string {
  return `ESO ${how}, and is started again.${cause ? ` It last said: ${cause}` : ''}`;
}

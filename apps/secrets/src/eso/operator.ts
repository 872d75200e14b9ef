import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import type { KubeAccess } from '@ebbtide/controller-kit';
import { backoffMs, writeAtomically, type HostPort } from '@ebbtide/host';
import { FILES, Sandbox, type SandboxSpec } from './sandbox';

const STEADY_MS = 10_000;
const VAULT_DOOR = 1;
const ARGS = ['--metrics-addr=0', '--live-addr=0', '--loglevel=error', '--concurrent=4'];
const ENV = { HOME: '/', KUBECONFIG: `${FILES}/kubeconfig`, SSL_CERT_FILE: `${FILES}/roots.crt`, GOGC: '50' };

export type Program = Pick<SandboxSpec, 'bubblewrap' | 'program' | 'libraries'>;

/** One cluster's ESO process, kept running. It can reach its API server and the vault. */
export class Operator {
  /** Whether this run of it has called the vault, which it does once it has read the store. */
  isWorking = false;
  /** How its last run ended, until one works. */
  failure: string | undefined;
  private sandbox: Sandbox | undefined;
  private token: string | undefined;
  private failures = 0;
  private restart: NodeJS.Timeout | undefined;

  constructor(
    private readonly folder: string,
    private readonly tenant: KubeAccess,
    private readonly vaultUrl: string,
    private readonly onChange: () => void,
  ) {}

  /** Starts it unless it has been started. ESO reads a new token by itself. */
  run(program: Program, token: string): void {
    if (token !== this.token) writeAtomically(join(this.folder, 'token'), token);
    this.token = token;
    if (this.sandbox) return;
    writeAtomically(join(this.folder, 'kubeconfig'), kubeconfigOf(this.tenant));
    writeAtomically(join(this.folder, 'roots.crt'), rootCertificates.join('\n'));
    this.start(program);
  }

  stop(): void {
    clearTimeout(this.restart);
    this.sandbox?.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }

  private start(program: Program): void {
    const startedAt = Date.now();
    const doors = [this.tenant.server, this.vaultUrl].map(addressOf);
    let said = '';
    this.sandbox = new Sandbox(
      {
        ...program,
        launcher: join(import.meta.dirname, 'launcher.js'),
        args: ARGS,
        env: ENV,
        folder: this.folder,
        doors,
      },
      {
        dialled: (door) => {
          if (door !== VAULT_DOOR || this.isWorking) return;
          this.isWorking = true;
          this.failure = undefined;
          this.onChange();
        },
        line: (text) => (said = causeIn(text) ?? said),
        ended: (how) => {
          this.isWorking = false;
          this.failure = `ESO ${how}, and is started again.${said && ` It last said: ${said}`}`;
          this.failures = Date.now() - startedAt > STEADY_MS ? 1 : this.failures + 1;
          this.restart = setTimeout(() => this.start(program), backoffMs(this.failures, 250, 60_000));
          this.onChange();
        },
      },
    );
  }
}

/** What ESO logs of a sync may quote a value, so its log is dropped. Only why it can't start is kept. */
export function causeIn(line: string): string | undefined {
  const isOfStart =
    /^(unshare|bwrap|ip|spawn|Can't listen|Error: unknown flag)\b|"logger":"(setup|controller-runtime\.client\.config)"/.test(
      line,
    );
  return isOfStart ? line.replace(/,"stacktrace":.*/, '').slice(0, 512) : undefined;
}

function addressOf(url: string): HostPort {
  const { hostname, port } = new URL(url);
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || 443) };
}

function kubeconfigOf({ server, ca = '' }: KubeAccess): string {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'tenant',
    contexts: [{ name: 'tenant', context: { cluster: 'tenant', user: 'eso' } }],
    clusters: [{ name: 'tenant', cluster: { server, 'certificate-authority-data': btoa(ca) } }],
    users: [{ name: 'eso', user: { tokenFile: `${FILES}/token` } }],
  });
}

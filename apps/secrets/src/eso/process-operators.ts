import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import type { KubeAccess } from '@ebbtide/controller-kit';
import { backoffMs, writeAtomically, type HostPort } from '@ebbtide/host';
import type { Tenant } from '@ebbtide/hosting';
import type { SecretsSettings } from '../settings';
import {
  causeIn,
  ESO_ARGS,
  esoEnvironment,
  esoKubeconfig,
  failureOf,
  Operators,
  type Operator,
} from './operators';
import { FILES, librariesOf, Sandbox, type SandboxSpec } from './sandbox';

const STEADY_MS = 10_000;
const VAULT_DOOR = 1;

type Program = Pick<SandboxSpec, 'bubblewrap' | 'program' | 'libraries'>;

/** ESO as confined children of this process. None outlives it. */
export class ProcessOperators extends Operators {
  private readonly root: string;
  private program: Promise<Program> | undefined;

  constructor(private readonly settings: SecretsSettings) {
    super();
    const { join: joined, stateDir } = settings;
    // All that is here is left over. Another service's are in another folder.
    this.root = join(
      stateDir,
      'external-secrets',
      typeof joined === 'string' ? joined : `${joined.namespace}.${joined.name}`,
    );
    rmSync(this.root, { recursive: true, force: true });
  }

  operatorFor({ clusterId, api }: Tenant, onChange: () => void): Operator {
    const { bubblewrap, externalSecrets: program = '', vaultUrl } = this.settings;
    this.program ??= librariesOf(program).then((libraries) => ({ bubblewrap, program, libraries }));
    return new ProcessOperator(join(this.root, clusterId), this.program, api.access, vaultUrl, onChange);
  }

  stopInherited(): Promise<void> {
    return Promise.resolve();
  }
}

class ProcessOperator implements Operator {
  /** Once this run of it has called the vault, which it does when it has read the store. */
  isWorking = false;
  failure: string | undefined;
  private sandbox: Sandbox | undefined;
  private token: string | undefined;
  private failures = 0;
  private restart: NodeJS.Timeout | undefined;
  private stopped = false;

  constructor(
    private readonly folder: string,
    private readonly program: Promise<Program>,
    private readonly tenant: KubeAccess,
    private readonly vaultUrl: string,
    private readonly onChange: () => void,
  ) {}

  async run(token: string): Promise<void> {
    const program = await this.program;
    if (this.stopped) return;
    if (token !== this.token) writeAtomically(join(this.folder, 'token'), token);
    this.token = token;
    if (this.sandbox) return;
    writeAtomically(join(this.folder, 'kubeconfig'), esoKubeconfig(this.tenant, FILES));
    writeAtomically(join(this.folder, 'roots.crt'), rootCertificates.join('\n'));
    this.start(program);
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.restart);
    this.sandbox?.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }

  private start(program: Program): void {
    const startedAt = Date.now();
    const doors = [this.tenant.server, this.vaultUrl].map(addressOf);
    let said: string | undefined;
    this.sandbox = new Sandbox(
      {
        ...program,
        launcher: join(import.meta.dirname, 'launcher.js'),
        args: ESO_ARGS,
        env: { ...esoEnvironment(FILES), SSL_CERT_FILE: `${FILES}/roots.crt` },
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
          this.failure = failureOf(how, said);
          this.failures = Date.now() - startedAt > STEADY_MS ? 1 : this.failures + 1;
          this.restart = setTimeout(() => this.start(program), backoffMs(this.failures, 250, 60_000));
          this.onChange();
        },
      },
    );
  }
}

function addressOf(url: string): HostPort {
  const { hostname, port } = new URL(url);
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || 443) };
}

import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { createAuthority, issue, type Credential } from '@ebbtide/pki';
import type { DnsServer } from './dns-server';
import { freePort, LOOPBACK, startProgram } from './program';

interface Options {
  dns: DnsServer;
  /** The port on which HTTP-01 challenges are fetched. */
  httpPort?: number;
  /** The port on which TLS-ALPN-01 challenges are checked. */
  tlsPort?: number;
  /** How long its certificates are valid. */
  lifeSeconds: number;
}

/** pebble. Its address and CA are known before it starts, and stay the same when it is started again. */
export class AcmeServer {
  readonly directory: string;
  readonly caFile: string;
  private readonly folder = mkdtempSync(join(tmpdir(), 'ebbtide-pebble-'));
  private kill: (() => Promise<void>) | undefined;

  private constructor(
    readonly port: number,
    private readonly managementPort: number,
    /** The CA of `credential`, which is the server's own certificate. */
    readonly ca: string,
    readonly credential: Credential,
  ) {
    this.directory = `https://${LOOPBACK}:${port}/dir`;
    this.caFile = this.write('ca.pem', ca);
  }

  static async prepare(): Promise<AcmeServer> {
    const authority = await createAuthority('pebble');
    const credential = await issue(authority, { hosts: [LOOPBACK], commonName: 'server', usage: 'server' });
    return new AcmeServer(await freePort(), await freePort(), authority.cert, credential);
  }

  /** Each start forgets all accounts, and has a new root. */
  async start({ dns, httpPort, tlsPort, lifeSeconds }: Options): Promise<void> {
    await this.kill?.();
    const pebble = {
      listenAddress: `${LOOPBACK}:${this.port}`,
      managementListenAddress: `${LOOPBACK}:${this.managementPort}`,
      certificate: this.write('cert.pem', this.credential.cert),
      privateKey: this.write('key.pem', this.credential.key),
      httpPort,
      tlsPort,
      certificateValidityPeriod: lifeSeconds,
    };
    this.kill = await startProgram(
      'pebble',
      [`-config=${this.write('config.json', JSON.stringify({ pebble }))}`, `-dnsserver=${dns.address}`],
      [this.port, this.managementPort],
      // By default it delays validations, and reuses half of the authorizations, both at random.
      { PEBBLE_VA_NOSLEEP: '1', PEBBLE_AUTHZREUSE: '0' },
    );
  }

  /** The root of the certificates that it issues. */
  async root(): Promise<string> {
    const url = `https://${LOOPBACK}:${this.managementPort}/roots/0`;
    const options = { ca: this.ca, agent: false };
    return text(
      await new Promise<IncomingMessage>((resolve, reject) => get(url, options, resolve).on('error', reject)),
    );
  }

  async stop(): Promise<void> {
    await this.kill?.();
    rmSync(this.folder, { recursive: true, force: true });
  }

  private write(name: string, content: string): string {
    writeFileSync(join(this.folder, name), content);
    return join(this.folder, name);
  }
}

import type { Server } from 'node:tls';
import { issue, type Credential, type Subject } from '@ebbtide/pki';

const REISSUE_MS = 86_400_000;

/** The serving certificate of a listener whose clients have certificates from the same CA. */
export class ListenerCertificate {
  constructor(
    private readonly authority: Credential,
    private readonly host: string,
  ) {}

  async issue(): Promise<Credential & { ca: string }> {
    const subject: Subject = { commonName: 'gateway', hosts: [this.host], usage: 'server' };
    return { ...(await issue(this.authority, subject)), ca: this.authority.cert };
  }

  /** Reissues the certificate every day. Open connections are not affected. */
  keepFresh(server: Pick<Server, 'setSecureContext'>): void {
    setInterval(() => void this.issue().then((fresh) => server.setSecureContext(fresh)), REISSUE_MS).unref();
  }
}

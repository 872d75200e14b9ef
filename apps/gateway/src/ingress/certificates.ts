import { createSecureContext, type SecureContext } from 'node:tls';
import { certificateSecret, Hosting, type CertificateSource } from '@ebbtide/hosting';
import { messageOf, type Domain } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Router } from './router';

/** A Secret that can't be read is tried again after this long, however many clients connect. */
const RETRY_MS = 2_000;

interface Wanted {
  domain: Domain;
  source: CertificateSource;
}

/** The certificates of tenants' own hosts. Each is read from its Secret at the first handshake that needs it. */
@Injectable()
export class Certificates {
  private readonly contexts = new LRUCache<string, { context?: SecureContext }, Wanted>({
    max: 2_000,
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { context: wanted, options }) => {
      const context = await this.read(wanted);
      if (!context) options.ttl = RETRY_MS;
      return { context };
    },
  });

  constructor(
    private readonly hosting: Hosting,
    private readonly router: Router,
    private readonly log: Log,
  ) {}

  /** Undefined if the host has none, and so gets the installation's wildcard certificate. */
  async forHost(serverName: string): Promise<SecureContext | undefined> {
    const now = this.hosting.clock.now();
    for (const domain of this.router.domainsOf(serverName.toLowerCase())) {
      const [own, issued] = [domain.spec.certificate, domain.status.certificate];
      const source = own && (Date.parse(own.notAfter) > now || !issued) ? 'tenant' : 'acme';
      const digest = (source === 'tenant' ? own : issued)?.digest;
      if (digest)
        return (
          await this.contexts.fetch(`${domain.metadata.uid} ${digest}`, { context: { domain, source } })
        )?.context;
    }
    return undefined;
  }

  private async read({ domain, source }: Wanted): Promise<SecureContext | undefined> {
    try {
      const pair = await certificateSecret(domain, source).read(this.hosting.api);
      if (!pair) throw new Error('Its Secret does not exist.');
      return createSecureContext(pair);
    } catch (error) {
      const { cluster, host } = domain.spec;
      this.log.warn(
        { cluster: cluster.id, host, error: messageOf(error) },
        "A host's certificate could not be loaded",
      );
      return undefined;
    }
  }
}

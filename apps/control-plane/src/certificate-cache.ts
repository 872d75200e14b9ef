import { hash } from 'node:crypto';
import type { Clock } from '@ebbtide/clock';
import { issue, type Credential, type Subject } from '@ebbtide/pki';
import { LRUCache } from 'lru-cache';

const REUSE_MS = 24 * 3_600_000;
const MAX_CERTIFICATES = 4_000;

/**
 * Reuses a certificate for a day, since issuing a control plane's eight takes about 60 ms, while a request waits for
 * the wake. A renewed or rotated authority has another certificate, so it gets new ones.
 */
export class CertificateCache {
  private readonly issued = new LRUCache<string, { at: number; credential: Credential }>({
    max: MAX_CERTIFICATES,
  });

  constructor(private readonly clock: Pick<Clock, 'now'>) {}

  async issue(authority: Credential, subject: Subject): Promise<Credential> {
    const key = hash('sha256', JSON.stringify([authority.cert, subject]));
    // A certificate's dates follow the wall clock. If that was set back, the certificate may not be valid yet.
    const now = this.clock.now();
    const known = this.issued.get(key);
    if (known && known.at <= now && now < known.at + REUSE_MS) return known.credential;
    const credential = await issue(authority, subject);
    this.issued.set(key, { at: now, credential });
    return credential;
  }
}

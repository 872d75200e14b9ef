import { isDeepStrictEqual } from 'node:util';
import { ifAbsent, ifNotAdmitted, Ingresses } from '@ebbtide/controller-kit';
import type { EventContent, Tenant } from '@ebbtide/hosting';
import { ANNOTATIONS } from '@ebbtide/sdk';
import type { Ingress } from 'kubernetes-types/networking/v1';
import { COMPONENT } from '../settings';
import { patchObject, type Patch } from '../writes';

/** The least time between two writes of one Ingress's address, in case another controller keeps overwriting it. */
const REPORT_GAP_MS = 1_000;
/** An API server deletes an Event after an hour, so a warning that still holds is recorded again before that. */
const WARNING_REPEAT_MS = 50 * 60_000;

export interface Report {
  /** Undefined for an Ingress that is not served. */
  address: { hostname: string; url: string } | undefined;
  events: EventContent[];
  /** Its hosts are being checked for the first time. The address waits for that, since clients take it to mean ready. */
  isPending?: boolean;
}

/** Tells the tenant of one running control plane about its Ingresses. */
export class IngressReporter {
  /** For each Ingress's uid: when each recorded message is due again, and when the address was written. */
  private readonly reported = new Map<
    string | undefined,
    { messages: Map<string, number>; writtenAt: number }
  >();

  constructor(private readonly tenant: Tenant) {
    tenant
      .watch(Ingresses)
      .onChange(({ metadata }, { deleted }) => deleted && this.reported.delete(metadata?.uid));
  }

  /** Resolves to the time at which the Ingress must be reported again, or to Infinity. */
  async report(ingress: Ingress, { address, events }: Report, now: number): Promise<number> {
    const { namespace, name, uid } = ingress.metadata ?? {};
    const known = this.reported.get(uid) ?? { messages: new Map<string, number>(), writtenAt: 0 };
    this.reported.set(uid, known);
    const about = { apiVersion: Ingresses.apiVersion, kind: Ingresses.kind, namespace, name, uid };
    for (const event of events) {
      if ((known.messages.get(event.message) ?? 0) > now) continue;
      // A namespace that is being deleted accepts no Events.
      await this.tenant.recordEvent(COMPONENT, about, event).catch(ifNotAdmitted);
      known.messages.set(event.message, event.type === 'Warning' ? now + WARNING_REPEAT_MS : Infinity);
    }
    for (const message of known.messages.keys())
      if (!events.some((event) => event.message === message)) known.messages.delete(message);
    const repeatAt = Math.min(...known.messages.values());

    const patches = patchesFor(ingress, address);
    if (patches.length === 0) return repeatAt;
    if (now < known.writtenAt + REPORT_GAP_MS) return known.writtenAt + REPORT_GAP_MS;
    known.writtenAt = now;
    for (const patch of patches) await patchObject(this.tenant, Ingresses, ingress, patch).catch(ifAbsent);
    return repeatAt;
  }
}

/** The status is written first, because the tenant's admission webhooks can refuse the annotation. */
function patchesFor({ metadata, status }: Ingress, address: Report['address']): Patch[] {
  const annotated = metadata?.annotations?.[ANNOTATIONS.url];
  const present = status?.loadBalancer?.ingress;
  const wanted = address && [{ hostname: address.hostname }];
  // Of an Ingress that is no longer ours, only an address that we wrote is removed.
  const isOursToWrite = address ?? (annotated && present?.[0]?.hostname === URL.parse(annotated)?.hostname);
  const patches: Patch[] = [];
  if (isOursToWrite && !isDeepStrictEqual(present, wanted))
    patches.push({ status: { loadBalancer: { ingress: wanted ?? null } } });
  if (annotated !== address?.url)
    patches.push({ metadata: { annotations: { [ANNOTATIONS.url]: address?.url ?? null } } });
  return patches;
}

import { Controller, watch, type Requeue } from '@ebbtide/controller-kit';
import type { Hosting } from '@ebbtide/hosting';
import { ANNOTATIONS, rentalUid, type NodeClaim } from '@ebbtide/sdk';
import type { Log } from '@ebbtide/service';
import type { Lane } from '@ebbtide/tunnel';
import { ClaimNotes } from './claim-notes';

const NOTES = { main: ANNOTATIONS.tunnel, bulk: ANNOTATIONS.bulkTunnel };

export function holderOf({ metadata }: NodeClaim, lane: Lane): string | undefined {
  return metadata.annotations?.[NOTES[lane]];
}

/**
 * Notes on each claim which replica took its tunnel last. A replica whose note is overwritten cuts its own
 * tunnel: either that is dead, or its node dials again and the note is put right.
 */
export class TunnelHolders {
  /** The tunnels that we hold, and whether each one's claim has been seen to name us. */
  private readonly held = new Map<string, { noted: boolean }>();
  private readonly notes: ClaimNotes;
  private readonly controller: Controller;

  constructor(
    private readonly hosting: Hosting,
    private readonly lane: Lane,
    private readonly self: string,
    private readonly cut: (claimUid: string) => void,
    log: Log,
  ) {
    this.notes = new ClaimNotes(hosting, NOTES[lane]);
    this.controller = new Controller(
      {
        name: 'tunnel-holders',
        for: watch(
          hosting.claims,
          (claim, { deleted }) => !deleted && this.held.has(rentalUid(claim)) && rentalUid(claim),
        ),
        reconcile: (uid) => this.reconcile(uid),
      },
      log,
      hosting.clock,
    ).start();
  }

  opened(claimUid: string): void {
    this.held.set(claimUid, { noted: false });
    this.controller.enqueue(claimUid);
  }

  closed(claimUid: string): void {
    this.held.delete(claimUid);
  }

  private async reconcile(uid: string): Promise<Requeue> {
    const [tunnel, claim] = [this.held.get(uid), this.hosting.claim(uid)];
    if (!tunnel || !claim) return;
    if (holderOf(claim, this.lane) === this.self) return void (tunnel.noted = true);
    // An adopted node's new claim names nobody.
    if (tunnel.noted && holderOf(claim, this.lane)) return void this.cut(uid);
    const later = await this.notes.write(claim, this.self);
    if (!later) tunnel.noted = true;
    return later;
  }
}

import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect } from 'node:net';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { SecretsSettings } from '../settings';

/** Two ports of a gateway pod. The chart's NetworkPolicy lets this service call only the first. */
const GATEWAY_PORTS = { allowed: 8_443, denied: 8_445 };
/** Long enough for a lost packet to be sent again twice. */
const CONNECT_LIMIT_MS = 4_000;
const RETRY_MS = 3_000;
const RECHECK_MS = 60_000;

export type ConfinementState = 'confined' | 'unconfined' | 'unknown';

/**
 * Whether NetworkPolicies are enforced at the pods that a DNS name resolves to. A blocked port proves that only if the
 * same pod answers on its allowed port before and after, since the pod may simply be down.
 */
export async function probeEnforcement(name: string, ports = GATEWAY_PORTS): Promise<ConfinementState> {
  const pods = await lookup(name, { all: true, family: 4 }).catch(() => []);
  const states = await Promise.all(
    pods.map(async ({ address }): Promise<ConfinementState> => {
      if (!(await connects(address, ports.allowed))) return 'unknown';
      if (await connects(address, ports.denied)) return 'unconfined';
      return (await connects(address, ports.allowed)) ? 'confined' : 'unknown';
    }),
  );
  return (['unconfined', 'confined'] as const).find((state) => states.includes(state)) ?? 'unknown';
}

function connects(host: string, port: number): Promise<boolean> {
  const socket = connect({ host, port });
  return once(socket, 'connect', { signal: AbortSignal.timeout(CONNECT_LIMIT_MS) })
    .then(Boolean, () => false)
    .finally(() => socket.destroy());
}

/** Whether ESO, which calls any address that a tenant's secret store names, is kept out of the hosting network. */
@Injectable()
export class Confinement {
  /**
   * The last probe's result. There is no probe in the `process` runtime, or if the operator allows an unconfined ESO.
   */
  state: ConfinementState;
  private changed: () => void = () => undefined;

  constructor(
    private readonly settings: SecretsSettings,
    private readonly log: Log,
  ) {
    const { runtime, esoBundle, esoAllowUnconfined } = settings;
    this.state = runtime === 'kubernetes' && esoBundle && !esoAllowUnconfined ? 'unknown' : 'confined';
    if (this.state === 'unknown') void this.follow();
  }

  onChange(handler: () => void): void {
    this.changed = handler;
  }

  /** Probes periodically on every replica, so that a new leader already has the result. */
  private async follow(): Promise<void> {
    const found = await probeEnforcement(`ebbtide-gateway-pods.${this.settings.namespace}.svc`);
    setTimeout(() => void this.follow(), found === 'unknown' ? RETRY_MS : RECHECK_MS).unref();
    if (found === 'unknown' || found === this.state) return;
    this.state = found;
    if (found === 'unconfined') this.log.warn({}, 'No NetworkPolicy is enforced, so no ESO is started');
    this.changed();
  }
}

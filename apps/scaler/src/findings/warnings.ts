import { Events, pathOf, type KubeClient } from '@ebbtide/controller-kit';
import type { KubeObject } from '@ebbtide/sdk';
import type { Event } from 'kubernetes-types/core/v1';

const PAGE_SIZE = 500;
const MAX_PAGES = 10;
const MAX_PAGE_BYTES = 8 * 2 ** 20;
/** The longest that reading Events may delay an explanation. */
const READ_LIMIT_MS = 3_000;

type Api = Pick<KubeClient, 'call'>;

const reads = new WeakMap<Api, Promise<Warnings>>();

/** A cluster's Warning Events, the only record of a failed mount or sandbox. They are read on request, and never watched. */
export class Warnings {
  private readonly byUid: Map<string | undefined, Event[]>;

  /** Unless `complete`, an object that has no Event here may still have one. */
  constructor(
    events: readonly Event[],
    readonly complete: boolean,
  ) {
    this.byUid = Map.groupBy(events, ({ involvedObject }) => involvedObject?.uid);
  }

  /** Callers that ask at the same time share one read. */
  static read(api: Api): Promise<Warnings> {
    const reading = reads.get(api) ?? Warnings.list(api).finally(() => reads.delete(api));
    reads.set(api, reading);
    return reading;
  }

  private static async list(api: Api): Promise<Warnings> {
    type Page = { items: Event[]; metadata: { continue?: string } };
    const signal = AbortSignal.timeout(READ_LIMIT_MS);
    const query = new URLSearchParams({ fieldSelector: 'type=Warning', limit: String(PAGE_SIZE) });
    const events: Event[] = [];
    for (let count = 0; count < MAX_PAGES; count++) {
      const page = await api
        .call<Page>('GET', `${pathOf(Events, {})}?${query.toString()}`, { signal, maxBytes: MAX_PAGE_BYTES })
        .catch(() => undefined);
      if (!page) break;
      events.push(...page.items);
      if (!page.metadata.continue) return new Warnings(events, true);
      query.set('continue', page.metadata.continue);
    }
    return new Warnings(events, false);
  }

  /** The object's newest Event that has one of the reasons. */
  about({ metadata }: KubeObject, reasons: readonly string[]): Event | undefined {
    const timeOf = (event: Event): string =>
      event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? '';
    return this.byUid
      .get(metadata?.uid)
      ?.filter(({ reason = '' }) => reasons.includes(reason))
      .sort((a, b) => timeOf(b).localeCompare(timeOf(a)))[0];
  }
}

export const NO_WARNINGS_READ = new Warnings([], false);

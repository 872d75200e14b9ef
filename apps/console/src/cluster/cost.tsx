import type { ReactNode } from 'react';
import { number, span } from '../format';
import { Card, Figures, withRemark } from '../parts/layout';
import { useNow } from '../query';
import { savingsOf, type ReadTide } from './series';

export function Cost({ tide }: { tide: ReadTide }): ReactNode {
  const { ms, asleepMs, cost, alwaysOn } = savingsOf(tide, useNow(5_000) + tide.skewMs);
  const share = (part: number, whole: number): string | false =>
    whole > 0 && `${Math.round((part / whole) * 100)}%`;
  return (
    <Card title="Cost">
      <Figures
        of={{
          Now: withRemark(number(tide.points.at(-1)?.pricePerHour ?? 0), 'an hour'),
          'So far': withRemark(number(cost), `in ${span(ms)}`),
          'If always on': number(alwaysOn),
          Saved: withRemark(number(alwaysOn - cost), share(alwaysOn - cost, alwaysOn)),
          'Asleep or off': withRemark(span(asleepMs), share(asleepMs, ms)),
        }}
      />
      <small>
        Prices are the operator's, and only nodes have one. "If always on" assumes the most expensive set of
        nodes so far, at {number(tide.peakPricePerHour)} an hour.
      </small>
    </Card>
  );
}

import { useState, type ReactNode } from 'react';

import { clock, counted, number } from '../format';
import { Card, Figures, withRemark } from '../parts/layout';
import { useNow } from '../query';
import { intervalsOf, scaleOf, type ReadTide, type Interval } from './series';

type Measure = Exclude<keyof Interval, 'from' | 'to'>;

const RANGES = { '15 min': 900_000, '6 h': 21_600_000, '7 d': 604_800_000 };
const SHORTEST_MS = 20_000;
/** The width and height of each SVG's viewBox, which is stretched to fit its element. */
const SIZE = 1_000;

export function TideChart({ tide }: { tide: ReadTide }): ReactNode {
  // Add 1 ms so that the newest point is included, even if its time is exactly that of the read.
  const now = useNow(1_000) + tide.skewMs + 1;
  const ageMs = now - Date.parse(tide.since);
  const [rangeMs, setRange] = useState(
    () => Object.values(RANGES).find((ms) => ms >= ageMs) ?? RANGES['7 d'],
  );
  /** Where the pointer is, from 0 to 1. */
  const [pointer, setPointer] = useState<number>();
  const lengthMs = Math.max(SHORTEST_MS, Math.min(rangeMs, ageMs));
  const from = now - lengthMs;
  const intervals = intervalsOf(tide.points, from, now);
  const at = from + (pointer ?? 1) * lengthMs;
  const level = intervals.find(({ to }) => to >= at) ?? intervals.at(-1);
  const most = (measure: Measure): number => Math.max(0, ...intervals.map((each) => Number(each[measure])));
  const cores = scaleOf(most('demand'), most('supply'));
  const price = most('pricePerHour');
  const [demand, nodes] = [counted(most('demand'), 'core'), counted(most('nodes'), 'node')];

  const x = (time: number): string => (((time - from) / lengthMs) * SIZE).toFixed(1);
  const steps = (measure: Measure, top: number): string =>
    `M0 ${SIZE}${intervals.map((each) => `V${(SIZE * Math.max(0, 1 - Number(each[measure]) / (top || 1))).toFixed(1)}H${x(each.to)}`).join('')}`;
  const series = (name: string, measure: Measure, top: number): ReactNode => (
    <g className={name}>
      <path className="area" d={`${steps(measure, top)}V${SIZE}Z`} />
      <path className="edge" d={steps(measure, top)} />
    </g>
  );
  const drawing = (name: string, label: string, content: ReactNode): ReactNode => (
    <svg
      className={name}
      viewBox={`0 0 ${SIZE} ${SIZE}`}
      preserveAspectRatio="none"
      role="img"
      aria-label={label}
    >
      {content}
      {pointer !== undefined && <path className="pointer" d={`M${x(at)} 0V${SIZE}`} />}
    </svg>
  );
  const withDay = lengthMs > RANGES['6 h'];

  return (
    <Card
      title="Demand and nodes"
      aside={
        <div className="ranges" role="group" aria-label="How far back">
          {Object.entries(RANGES).map(([name, ms]) => (
            <button key={name} type="button" aria-pressed={ms === rangeMs} onClick={() => setRange(ms)}>
              {name}
            </button>
          ))}
        </div>
      }
    >
      {level && (
        <div className="legend">
          <Figures
            of={{
              Demand: withRemark(number(level.demand), level.demand === 1 ? 'core' : 'cores'),
              Nodes: withRemark(level.nodes, `with ${counted(level.supply, 'core')}`),
              'Price an hour': number(level.pricePerHour),
              'Control plane': level.awake ? 'Awake' : 'Asleep or off',
            }}
          />
        </div>
      )}
      <div
        className="tide"
        onPointerMove={({ clientX, currentTarget }) => {
          const { left, width } = currentTarget.getBoundingClientRect();
          setPointer(Math.min(1, Math.max(0, (clientX - left) / width)));
        }}
        onPointerLeave={() => setPointer(undefined)}
      >
        <small>
          {cores > 0 ? `Up to ${counted(cores, 'core')}` : 'No demand, and no node'}
          {most('demand') > cores && `. Demand went off the scale, to ${demand}.`}
        </small>
        {drawing(
          'cores',
          `Demand reached ${demand}, and there were up to ${nodes}.`,
          <>
            {series('supply', 'supply', cores)}
            {series('demand', 'demand', cores)}
          </>,
        )}
        <small>{price > 0 ? `Up to ${number(price)} an hour` : 'No cost'}</small>
        {drawing(
          'cost',
          `The price reached ${number(price)} an hour.`,
          series('price', 'pricePerHour', price),
        )}
        <small>Awake</small>
        {drawing('awake', 'When the control plane was awake.', series('waking', 'awake', 1))}
        <div className="axis">
          <small>{clock(from, withDay)}</small>
          <small>{clock(pointer === undefined ? from + lengthMs / 2 : at, withDay)}</small>
          <small>now</small>
        </div>
      </div>
    </Card>
  );
}

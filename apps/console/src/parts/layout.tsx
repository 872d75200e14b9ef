import { useId, type ReactNode } from 'react';
import type { Query } from '../query';
import { Empty, Loaded } from './notice';

interface CardProps {
  title: string;
  aside?: ReactNode;
  children: ReactNode;
}

export function Card({ title, aside, children }: CardProps): ReactNode {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <div className="bar">
        <h2 id={id}>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

export type Tone = 'good' | 'busy' | 'calm' | 'bad';

export function Badge({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function Figures({ of }: { of: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="figures">
      {Object.entries(of).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A value, followed by a remark in small print if there is one. */
export function withRemark(value: ReactNode, remark: string | false): ReactNode {
  return (
    <>
      {value}
      {remark && <small> {remark}</small>}
    </>
  );
}

/** A table cell with a name, and a detail in small print on the line below. */
export function Named({ name, detail }: { name?: string; detail?: string }): ReactNode {
  return (
    <>
      <strong>{name}</strong>
      <small className="line">{detail}</small>
    </>
  );
}

interface TableProps<T> {
  rows: T[];
  keyOf: (row: T) => string;
  columns: Record<string, (row: T) => ReactNode>;
  empty: string;
}

type QueryTableProps<T> = Omit<TableProps<T>, 'rows'> & { query: Query<T[]> };

/** At a phone's width, each row is a block whose cells name their columns. */
export function Table<T>({ rows, keyOf, columns, empty }: TableProps<T>): ReactNode {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <table>
      <thead>
        <tr>
          {Object.keys(columns).map((name) => (
            <th key={name} scope="col">
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {Object.entries(columns).map(([name, cell]) => (
              <td key={name} data-column={name}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** A table of the rows that a query fetches. */
export function QueryTable<T>({ query, ...table }: QueryTableProps<T>): ReactNode {
  return <Loaded query={query}>{(rows) => <Table rows={rows} {...table} />}</Loaded>;
}

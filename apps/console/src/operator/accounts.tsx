import { useState, type ReactNode } from 'react';
import { toUnits, type AccountReport, type AccountUpdate } from '@ebbtide/sdk/browser';
import { bytes, number, outOf } from '../format';
import { Confirm } from '../parts/dialog';
import { Choice, Field } from '../parts/form';
import { Badge, Card, Named, Table } from '../parts/layout';
import { Loaded } from '../parts/notice';
import type { Query } from '../query';
import { call } from '../session/session';
import { REMOVAL } from './admission';
import './operator.css';
import { EditQuotas } from './quotas';
import { STANDINGS, standingsOf } from './standing';

const MAX_SHOWN = 100;
const ANY = 'any';

const CONSEQUENCES = {
  Admit: 'It can sign in, its tokens work again, and any endorsement that a removal withdrew comes back.',
  Remove: REMOVAL,
  Suspend:
    'Its nodes are released, and its clusters are switched off for everyone. Their data stays. It loses the shares that others gave it, and resuming does not bring those back.',
  Resume: 'Its clusters come back, but not what others had shared with it.',
};

const nameOf = ({ handle, account }: AccountReport): string => handle ?? account;

export function Accounts({ query }: { query: Query<AccountReport[]> }): ReactNode {
  const [[text, setText], [standing, setStanding]] = [useState(''), useState<string>(ANY)];
  const wanted = text.trim().replace(/^@/, '').toLowerCase();
  const matching = (query.value ?? [])
    .filter(({ handle = '', account }) => `${handle} ${account}`.includes(wanted))
    .filter((account) => standing === ANY || standingsOf(account).some(({ name }) => name === standing))
    .sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
  return (
    <Card title="Accounts">
      <div className="actions">
        <Field
          name="find"
          label="Find"
          type="search"
          placeholder="A handle or a DID"
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <Choice
          name="standing"
          label="In the state"
          among={[ANY, ...STANDINGS]}
          value={standing}
          onChange={({ target }) => setStanding(target.value)}
        />
      </div>
      <Loaded query={query}>
        {() => (
          <div className="accounts">
            <Table
              rows={matching.slice(0, MAX_SHOWN)}
              keyOf={({ account }) => account}
              empty="No account matches."
              columns={{
                Account: ({ account, handle }) => <Named name={handle} detail={account} />,
                State: (account) => <Standings of={account} />,
                Uses: (account) => <Use {...account} />,
                Actions: (account) => <Actions on={account} onChange={query.again} />,
              }}
            />
          </div>
        )}
      </Loaded>
      {matching.length > MAX_SHOWN && (
        <p className="muted">
          These are the first {MAX_SHOWN} of {number(matching.length)} accounts. Use Find for the others.
        </p>
      )}
    </Card>
  );
}

function Standings({ of: account }: { of: AccountReport }): ReactNode {
  return standingsOf(account).map(({ name, tone, why }) => (
    <div key={name}>
      <Badge tone={tone}>{name}</Badge>
      <small className="line">{why}</small>
    </div>
  ));
}

function Use({ used, quotas }: AccountReport): ReactNode {
  const size = (amount: number, limit: string | undefined): string =>
    bytes(amount) + (limit ? ` of ${bytes(toUnits(limit))}` : '');
  const figures = {
    Clusters: outOf(used.clusters, quotas.clusters),
    Awake: outOf(used.awakeClusters, quotas.awakeClusters),
    Nodes: outOf(used.nodes, quotas.nodes),
    'Price an hour': outOf(used.pricePerHour, quotas.pricePerHour),
    Storage: size(used.storage, quotas.storage),
    Volumes: size(used.volumes ?? 0, quotas.volumes),
  };
  return (
    <ul className="use">
      {Object.entries(figures).map(([name, figure]) => (
        <li key={name}>
          <span className="muted">{name}</span> {figure}
        </li>
      ))}
    </ul>
  );
}

function Actions({ on: account, onChange }: { on: AccountReport; onChange: () => void }): ReactNode {
  const update = (change: AccountUpdate): Promise<void> =>
    call((client) => client.updateAccount(account.account, change)).then(onChange);
  const confirmed = (verb: keyof typeof CONSEQUENCES, change: AccountUpdate): ReactNode => (
    <Confirm verb={verb} subject={nameOf(account)} onConfirm={() => update(change)}>
      {CONSEQUENCES[verb]}
    </Confirm>
  );
  const isSuspended = account.state === 'suspended';
  return (
    <div className="actions">
      <EditQuotas of={account} name={nameOf(account)} onSave={(quotas) => update({ quotas })} />
      {!account.operator && account.state !== 'deleting' && (
        <>
          {confirmed(isSuspended ? 'Resume' : 'Suspend', { suspended: !isSuspended })}
          {confirmed(account.admitted ? 'Remove' : 'Admit', { admitted: !account.admitted })}
        </>
      )}
    </div>
  );
}

import { useState, type ReactNode } from 'react';
import { ROLES, type Cluster, type Grant, type TokenReply, type TokenRequest } from '@ebbtide/sdk/browser';
import { FieldError } from '../parts/faults';
import { Choice, Field, Form } from '../parts/form';
import { Card } from '../parts/layout';
import { call } from '../session/session';

const SCOPES = {
  'All clusters': "It can do everything with your clusters except share them. It can't change your account.",
  'Chosen clusters': 'It has one role in the clusters that you choose, and sees no other.',
  'Clusters that it creates': 'It can create short-lived clusters, is admin of those, and sees no other.',
};

type Scope = keyof typeof SCOPES;

interface NewTokenProps {
  /** The account's own clusters. */
  clusters: Cluster[];
  onCreate: (token: TokenReply) => void;
}

export function NewToken({ clusters, onCreate }: NewTokenProps): ReactNode {
  const [scope, setScope] = useState<Scope>('All clusters');
  const [chosen, setChosen] = useState<string[]>([]);
  const names = clusters.map(({ metadata }) => metadata.name);

  async function create({
    name = '',
    ttl,
    role,
    maxTtl = '',
    prefix,
  }: Record<string, string>): Promise<void> {
    const limits: Record<Scope, Partial<TokenRequest>> = {
      'All clusters': {},
      'Chosen clusters': {
        clusters: chosen.filter((each) => names.includes(each)),
        role: role as Grant['role'],
      },
      'Clusters that it creates': { ownClusters: { maxTtl, prefix: prefix || undefined } },
    };
    const request = { name, ttl: ttl || undefined, ...limits[scope] };
    onCreate(await call((client) => client.createToken(request)).catch(blameTakenName));
  }

  return (
    <Card title="Create a token">
      <Form action="Create token" onSubmit={create} stacked>
        <div className="fields">
          <Field name="name" label="Name" placeholder="ci" maxLength={63} required />
          <Field name="ttl" label="Lasts" placeholder="90d" hint="Such as 8h or 30d" />
          <Choice
            name="scope"
            label="Scope"
            hint={SCOPES[scope]}
            among={Object.keys(SCOPES)}
            value={scope}
            onChange={({ target }) => setScope(target.value as Scope)}
          />
          {scope === 'Chosen clusters' && (
            <>
              <Choice
                name="clusters"
                label="Clusters"
                hint={names.length > 0 ? 'Hold Ctrl or ⌘ to choose several.' : 'You have no cluster yet.'}
                among={names}
                multiple
                value={chosen}
                onChange={({ target }) => setChosen([...target.selectedOptions].map(({ value }) => value))}
              />
              <Choice name="role" label="Role" among={ROLES} />
            </>
          )}
          {scope === 'Clusters that it creates' && (
            <>
              <Field name="maxTtl" label="Longest life of a cluster" hint="Such as 2h" required />
              <Field
                name="prefix"
                label="Start of their names"
                hint="If empty, the token's name and a hyphen"
              />
            </>
          )}
        </div>
      </Form>
    </Card>
  );
}

function blameTakenName(error: unknown): never {
  const isTaken = error instanceof Error && error.message.includes('already have a token named');
  throw isTaken ? new FieldError('name', error.message) : error;
}

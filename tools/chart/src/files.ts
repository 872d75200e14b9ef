import { COMMANDS, customResourceDefinitions, SENDERS, SERVICES, type ServiceName } from '@ebbtide/sdk';
import { inboxOf, PERMISSIONS, type Permission } from '@ebbtide/service';
import { chartCatalogue } from './catalogue';
import { dashboard } from './dashboard';
import { certificatesOf, KEY_SECRETS } from './keys';
import { valuesSchema } from './values-schema';

/** The chart's generated files, by their paths in it. `npm run chart-files` writes them. */
export function chartFiles(): Record<string, string> {
  const perService = <T>(make: (name: ServiceName) => T): Record<string, T> =>
    Object.fromEntries(SERVICES.map((name) => [name, make(name)]));
  const files = {
    'values.schema.json': valuesSchema(),
    'generated/catalogue.json': chartCatalogue(),
    'generated/crds.json': { items: customResourceDefinitions() },
    'generated/dashboard.json': dashboard(),
    'generated/rbac.json': perService((name) => rulesOf(PERMISSIONS[name])),
    'generated/nats-users.json': { users: SERVICES.map(natsUser) },
    'generated/keeper.json': {
      secrets: [
        ...Object.values(KEY_SECRETS),
        ...certificatesOf('', { publicHost: '', ingressDomain: '' }).map(({ secret }) => secret),
      ],
    },
  };
  return Object.fromEntries(
    Object.entries(files).map(([path, value]) => [path, `${JSON.stringify(value, null, 2)}\n`]),
  );
}

function rulesOf(permissions: Permission[]): object {
  const rules = (wanted: Permission['scope']): object[] =>
    permissions
      .filter(({ scope }) => scope === wanted)
      .map(({ group, resources, verbs, names }) => ({
        apiGroups: [group],
        resources,
        verbs,
        resourceNames: names,
      }));
  return { cluster: rules('cluster'), own: rules('own'), home: rules('home') };
}

function natsUser(name: ServiceName): object {
  const sent = Object.entries(SENDERS).flatMap(([subject, senders]) =>
    senders.includes(name) ? subject : [],
  );
  const handled = Object.keys(COMMANDS).filter((subject) => subject.startsWith(`ebb.v1.${name}.`));
  return {
    user: `CN=${name}`,
    permissions: {
      // NATS reads an empty list as no limit.
      publish: { allow: sent.length > 0 ? sent : ['ebb.v1.nothing'] },
      subscribe: { allow: [...handled, `${inboxOf(name)}.>`] },
      // Nest may send a reply and its end marker as two messages.
      allow_responses: { max: 2, expires: '1m' },
    },
  };
}

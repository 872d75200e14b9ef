import * as z from 'zod';
import { file } from './values';
import { checked, readDocument } from './yaml-file';

const strings = z.array(z.string()).nullish();
const omissions = {
  omitStages: z.array(z.enum(['RequestReceived', 'ResponseStarted', 'ResponseComplete', 'Panic'])).nullish(),
  omitManagedFields: z.boolean().nullish(),
};
const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';

const resources = z
  .strictObject({
    group: z
      .string()
      .max(253)
      .regex(new RegExp(`^(${LABEL}(\\.${LABEL})*)?$`), 'must be an API group, without a version')
      .nullish(),
    resources: strings,
    resourceNames: strings,
  })
  .refine(
    (each) => !each.resourceNames?.length || each.resources?.length,
    'needs resources for its resourceNames',
  );

const rule = z
  .strictObject({
    level: z.enum(['None', 'Metadata', 'Request', 'RequestResponse']),
    users: strings,
    userGroups: strings,
    verbs: strings,
    namespaces: strings,
    resources: z.array(resources).nullish(),
    nonResourceURLs: z
      .array(z.string().regex(/^(\*|\/[^*]*\*?)$/, 'must start with /, and have * only at its end'))
      .nullish(),
    ...omissions,
  })
  .refine(
    (each) => !each.nonResourceURLs?.length || !(each.resources?.length || each.namespaces?.length),
    "can't have nonResourceURLs beside resources or namespaces",
  );

// The schema is strict, since an API server would ignore a misspelled field, and the rule would then match too much.
export const auditPolicySchema = z.strictObject({
  apiVersion: z.literal('audit.k8s.io/v1'),
  kind: z.literal('Policy'),
  metadata: z.object({ name: z.string().optional() }).nullish(),
  rules: z.array(rule).min(1, 'must have at least one rule'),
  ...omissions,
});

/** Returns the policy as JSON. It is validated here, because an invalid one would stop every API server from starting. */
export function readAuditPolicy(path: string): string {
  return JSON.stringify(checked(auditPolicySchema, readDocument(file(path)), 'an audit policy'));
}

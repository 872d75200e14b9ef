/** What the API server asks about. A tenant can put anything here, with a review of its own. */
export type Asked = Partial<
  Record<'verb' | 'group' | 'version' | 'resource' | 'namespace' | 'name', unknown>
>;

/** The path of the one object that an update or a patch is for. Undefined for anything else. */
export function pathOfUpdated({
  verb,
  group,
  version,
  resource,
  namespace,
  name,
}: Asked): string | undefined {
  if (verb !== 'update' && verb !== 'patch') return undefined;
  // In a path, these two are verbs.
  if (resource === 'watch' || resource === 'proxy') return undefined;
  // A Namespace is said to be in itself.
  const within = namespace && (group || resource !== 'namespaces') ? ['namespaces', namespace] : [];
  const segments = [...(group ? ['apis', group] : ['api']), version, ...within, resource, name];
  return segments.every(isSegment) ? `/${segments.map(encodeURIComponent).join('/')}` : undefined;
}

function isSegment(value: unknown): value is string {
  return typeof value === 'string' && /^(?!\.\.?$)[^/%]{1,253}$/.test(value);
}

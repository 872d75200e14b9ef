/** The `resourceAttributes` of a SubjectAccessReview. They are untrusted, since a tenant can submit its own review. */
export type ResourceAttributes = Partial<
  Record<'verb' | 'group' | 'version' | 'resource' | 'namespace' | 'name', unknown>
>;

/** The path of the one object that an update or a patch is for. Undefined for anything else. */
export function pathOfUpdated(attributes: ResourceAttributes): string | undefined {
  const { verb, group, version, resource, namespace, name } = attributes;
  if (verb !== 'update' && verb !== 'patch') return undefined;
  // The API server reads these two path segments as verbs, not as resources.
  if (resource === 'watch' || resource === 'proxy') return undefined;
  // A request for a Namespace has that name as its `namespace` too, but its path has no namespace segment.
  const within = namespace && (group || resource !== 'namespaces') ? ['namespaces', namespace] : [];
  const segments = [...(group ? ['apis', group] : ['api']), version, ...within, resource, name];
  return segments.every(isSegment) ? `/${segments.map(encodeURIComponent).join('/')}` : undefined;
}

function isSegment(value: unknown): value is string {
  return typeof value === 'string' && /^(?!\.\.?$)[^/%]{1,253}$/.test(value);
}

import * as yaml from 'js-yaml';

/** YAML 1.1, as kubectl and cloud-init read it: `no` is false, `0644` is octal, and unknown tags are ignored. */
export const YAML_1_1 = yaml.YAML11_SCHEMA.withTags(
  [yaml.strTag, yaml.seqTag, yaml.mapTag].map((tag) => ({ ...tag, tagName: '', matchByTagPrefix: true })),
);
/** How many characters and values aliases may add to a text. */
const MAX_EXPANSION = 1_000_000;

/** Parses the documents of a YAML or JSON text. An error never quotes the text, which may hold secrets. */
export function parseYaml(text: string, schema = yaml.CORE_SCHEMA.withTags(yaml.mergeTag)): unknown[] {
  try {
    return withBoundedAliases(yaml.loadAll(text, { schema }), 2 * text.length + MAX_EXPANSION);
  } catch (error) {
    const reason =
      error instanceof yaml.YAMLException
        ? `line ${(error.mark?.line ?? 0) + 1}: ${error.reason.replace(/ ?[!":].*/s, '')}`
        : 'its aliases expand to too much data';
    // eslint-disable-next-line preserve-caught-error -- The parser's error quotes the text.
    throw new Error(reason);
  }
}

/** Visits each value as often as aliases repeat it. Throws if their size exceeds `left`, or an alias contains itself. */
function withBoundedAliases(documents: unknown[], left: number): unknown[] {
  JSON.stringify(documents, (key, value: unknown) => {
    left -= 1 + (/^\d{1,7}$/.test(key) ? 0 : key.length) + (typeof value === 'string' ? value.length : 0);
    if (left < 0) throw new RangeError();
    return value;
  });
  return documents;
}

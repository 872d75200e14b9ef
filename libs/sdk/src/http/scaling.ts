import { LIFETIME_HINT, parseLifetime } from '../duration';
import { isQuantity, toMillis, toUnits } from '../quantity';
import { MAX_OPERATOR_KINDS, OPERATOR_KIND_PATTERN } from '../constants';

const MAX_PRICE = 1_000_000_000;
const MAX_SPARE = { cpu: '1000', memory: '2000Gi' };

/** `expected` completes the sentence "It must be …". */
export interface Rule {
  expected: string;
  holds(value: unknown): boolean;
}

function spare(most: string, examples: string, measure: (quantity: string) => number): Rule {
  return {
    expected: `a quantity from 0 to ${most}, such as ${examples}`,
    holds: (value) => typeof value === 'string' && isQuantity(value) && measure(value) <= measure(most),
  };
}

const operatorKind: Rule = {
  expected: "a custom resource's plural.group, such as certificates.cert-manager.io",
  holds: (value) => typeof value === 'string' && value.length <= 253 && OPERATOR_KIND_PATTERN.test(value),
};

/** Validation rules for a cluster's scaling settings. The API and the CLI both use them. */
export const SCALING_RULES = {
  nodeLifetime: {
    expected: LIFETIME_HINT,
    holds: (value) => typeof value === 'string' && parseLifetime(value) !== undefined,
  },
  price: {
    expected: `a number from 0 to ${MAX_PRICE}`,
    holds: (value) => typeof value === 'number' && value >= 0 && value <= MAX_PRICE,
  },
  spareCpu: spare(MAX_SPARE.cpu, '500m or 2', toMillis),
  spareMemory: spare(MAX_SPARE.memory, '512Mi or 4Gi', toUnits),
  operatorKind,
  operatorKinds: {
    expected: `a list of at most ${MAX_OPERATOR_KINDS}, each ${operatorKind.expected}`,
    holds: (value) =>
      Array.isArray(value) &&
      value.length <= MAX_OPERATOR_KINDS &&
      value.every((each) => operatorKind.holds(each)),
  },
} satisfies Record<string, Rule>;

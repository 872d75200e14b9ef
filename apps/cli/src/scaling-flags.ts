import {
  MAX_NODES_LIMIT,
  MAX_OPERATOR_KINDS,
  SCALING_RULES,
  type CreateClusterRequest,
  type ScalingChange,
} from '@ebbtide/sdk';
import { InvalidArgumentError, type Command } from 'commander';
import { checked, duration, NONE, orNone, type Flag } from './flags';
import { wholeNumber } from './output';

export interface ScalingFlags {
  hold?: string;
  maxNodes?: Flag<number>;
  nodeLifetime?: string;
  maxPrice?: Flag<number>;
  spareCpu?: string;
  spareMemory?: string;
  operatorKind?: Flag<string[]>;
}

export function addScalingFlags(command: Command): Command {
  const { nodeLifetime, spareCpu, spareMemory } = SCALING_RULES;
  return command
    .option(
      '--hold <duration>',
      "how long an idle node is kept after its last pod ends (default: the operator's, 2m)",
      orNone(duration),
    )
    .option(
      '--max-nodes <count>',
      "the most nodes to rent (default: the operator's, 10)",
      orNone(wholeNumber(1, MAX_NODES_LIMIT)),
    )
    .option(
      '--node-lifetime <duration>',
      "how long a node is rented before it is replaced (default: the operator's, 24h)",
      orNone((text) => checked(nodeLifetime, text)),
    )
    .option(
      '--max-price <price>',
      "the most to pay an hour for all nodes, in the unit of the shapes' prices",
      orNone(price),
    )
    .option(
      '--spare-cpu <quantity>',
      'CPU to keep free, such as 500m or 2',
      orNone((text) => checked(spareCpu, text)),
    )
    .option(
      '--spare-memory <quantity>',
      'memory to keep free, such as 4Gi',
      orNone((text) => checked(spareMemory, text)),
    )
    .option(
      '--operator-kind <plural.group>',
      'a kind of custom resource; while one is unreconciled, not-demand pods such as its operator get a node (repeatable)',
      operatorKinds,
    );
}

/** The change for an existing cluster, where `none` unsets a field. */
export function changeOf(flags: ScalingFlags): ScalingChange {
  return scalingOf(flags, null);
}

/** The settings of a new cluster, where `none` is the same as omitting the flag. */
export function initialScalingOf(flags: ScalingFlags): Omit<CreateClusterRequest, 'name'> {
  return scalingOf(flags, undefined);
}

interface Scaling<Unset> {
  hold?: string | Unset;
  maxNodes?: number | Unset;
  nodeLifetime?: string | Unset;
  maxPricePerHour?: number | Unset;
  spare?: { cpu?: string | Unset; memory?: string | Unset };
  operatorKinds?: string[] | Unset;
}

function scalingOf<Unset>(flags: ScalingFlags, unset: Unset): Scaling<Unset> {
  const value = <T>(flag: Flag<T>): T | Unset => (flag === NONE ? unset : flag);
  const spare = { cpu: value(flags.spareCpu), memory: value(flags.spareMemory) };
  return {
    hold: value(flags.hold),
    maxNodes: value(flags.maxNodes),
    nodeLifetime: value(flags.nodeLifetime),
    maxPricePerHour: value(flags.maxPrice),
    spare: spare.cpu === undefined && spare.memory === undefined ? undefined : spare,
    operatorKinds: value(flags.operatorKind),
  };
}

function price(text: string): number {
  return checked(SCALING_RULES.price, /^(\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : NaN);
}

function operatorKinds(text: string, before: Flag<string[]> | undefined): Flag<string[]> {
  if (before === NONE || (text === NONE && before))
    throw new InvalidArgumentError(`${NONE} must be given alone.`);
  if (text === NONE) return NONE;
  const kinds = [...new Set([...(before ?? []), checked(SCALING_RULES.operatorKind, text)])];
  if (kinds.length > MAX_OPERATOR_KINDS)
    throw new InvalidArgumentError(`Give at most ${MAX_OPERATOR_KINDS} different operator kinds.`);
  return kinds;
}

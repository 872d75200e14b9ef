import { ClusterAddress, ClusterName } from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Param } from '@nestjs/common';

/** The `:name` parameter, which must name one of the caller's own clusters. */
export const Named = (): ParameterDecorator => Param(validated(ClusterName));

/** The `:name` parameter, which may also be `NAME@OWNER` for a cluster that is shared with the caller. */
export const Addressed = (): ParameterDecorator => Param(validated(ClusterAddress));

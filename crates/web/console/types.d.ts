// The parts of openapi.json that the console reads.

interface Item {
  targetNamespace: string;
  targetName: string;
  namespace: string;
  name: string;
  group?: string;
  version: string;
  kind: string;
  uid: string;
  attributes: Record<string, unknown>;
}

interface Summary {
  items: Item[];
  pagination?: { limit: number; offset: number; total: number; hasMore: boolean };
  incomplete?: string[];
}

interface Columns {
  columns: { name: string; type: string; fields?: { name: string; type: string }[] }[];
  targets: { namespace: string; name: string }[];
}

interface Counts {
  by: string;
  distinct: number;
  counts: { value: string; count: number }[];
  other: number;
}

interface Health {
  state: "ok" | "pending" | "paused" | "warning" | "failing";
  reason?: string;
  message?: string;
  since?: string;
}

interface Coverage {
  state: "current" | "partial" | "stale" | "failed";
  confirmedAt: string | null;
  gaps: { namespace?: string; kind?: string; reason: string; message: string }[];
}

interface Resource {
  kind: string;
  namespace?: string;
  name: string;
  health: Health;
  rows?: number;
  profile?: string;
  type?: string;
  targets?: string[];
  exports?: Resource[];
  coverage?: Coverage;
  lastExportTime?: string;
  lastSuccessTime?: string;
}

interface Overview {
  inventories: Resource[];
  targets: Resource[];
  sinks: Resource[];
  hidden: string[];
}

interface Version {
  validFrom: string;
  validTo?: string;
  item: Item;
}

interface RowHistory {
  sink?: string;
  versions: Version[];
}

// The console's own types.

/** A column of the table. `id` names it to the API. */
interface Field {
  id: string;
  title: string;
  isAttribute: boolean;
  isNumeric: boolean;
  /** The keys of a list's elements, in the order of the profile. */
  keys?: string[];
  read(item: Item): unknown;
}

type Child = Node | string | false | undefined | Child[];

type Changes = Record<string, string | string[] | undefined>;

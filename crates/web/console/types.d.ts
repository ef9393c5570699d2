// What the server sends.

type CoverageState = "current" | "sampled" | "unrecorded" | "partial" | "stale" | "failed";

interface Covered {
  whole: boolean;
  missing: string | null;
  sources: { cluster: string; target: string; causes: string[] }[];
  notes: string[];
}

interface Answer<Row> {
  coverage: Covered;
  summary?: string;
  rows: Row[];
  offset: number;
  limit: number;
  total: number | null;
  user: string | null;
  ageSeconds: number;
  waitingSeconds: number | null;
}

interface About extends Answer<never> {
  clusters: string[];
  targets: string[];
  hasOverview: boolean;
  hasPast: boolean;
  isLive: boolean;
}

interface Named {
  namespace: string;
  kind: string;
  name: string;
}

interface ImageUse extends Named {
  cluster: string;
  team: string | null;
  container: string | null;
  image: string;
  digests: string[];
  pods: number | null;
  podNames?: string[];
  since: string | null;
  match: "yes" | "unknown";
}

interface Found extends Answer<ImageUse> {
  tags: Record<string, number>;
}

interface MatrixLine {
  namespace?: string;
  kind: string;
  name: string;
  repository: string;
  versions: Record<string, string[] | null>;
  skew: boolean;
}

interface Matrix extends Answer<MatrixLine> {
  columns: { name: string; whole: boolean }[];
}

interface ObjectChange extends Named {
  time: string;
  after: string | null;
  cluster: string;
  change: "added" | "changed" | "removed";
  changes: { path: string; before: unknown; after: unknown }[];
  by: string | null;
  targets: string[];
}

interface Stretch {
  from: string;
  to: string;
}

interface Span extends Stretch {
  cluster: string;
  state: CoverageState;
  cause: string | null;
}

interface TimelineChart extends Stretch {
  bars: number[];
  gaps: Span[];
}

interface Timeline extends Answer<ObjectChange> {
  chart: TimelineChart;
}

interface Cluster {
  cluster: string;
  state: CoverageState;
  confirmedAt: string | null;
  causes: string[];
  sources: { inventory: string | null; target: string; state: CoverageState; causes: string[] }[];
  spans: Span[];
}

interface Fleet extends Answer<Cluster>, Stretch {
  whole: number;
}

interface Item extends Named {
  cluster: string;
  targetNamespace: string;
  targetName: string;
  group?: string;
  version: string;
  uid: string;
  attributes: Record<string, unknown>;
}

interface Attribute {
  name: string;
  type: string;
  fields?: Attribute[];
}

interface RowPage extends Answer<Item> {
  columns: Attribute[];
  hasMore: boolean;
}

interface Counts extends Answer<{ value: string; count: number }> {
  count: number;
  most: number;
  tooLong: number;
}

interface Health {
  state: "ok" | "pending" | "paused" | "warning" | "failing";
  reason?: string;
  message?: string;
  since?: string;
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
  coverage?: { state: CoverageState; confirmedAt: string | null };
  lastExportTime?: string;
  lastSuccessTime?: string;
}

interface Overview {
  rows: number;
  inventories: Resource[];
  targets: Resource[];
  sinks: Resource[];
  hidden: string[];
}

// The console's own types.

type Child = Node | string | false | null | undefined | Child[];

type Changes = Record<string, string | string[] | undefined>;

/** The URLs that a view needs, by name. `main` is what it shows and downloads. */
type Asks = Record<string, string | false | undefined>;

interface Answers extends Record<string, unknown> {
  about?: About;
  main?: Answer<unknown>;
}

interface Followed {
  url: string;
  stop: AbortController;
  data?: Partial<Answer<unknown>>;
  error?: Error;
  /** Whether this URL has had no answer yet. `data` is then that of the one before. */
  isLoading: boolean;
  /** When `data` was current. */
  confirmedAt: number;
  /** Since when a newer answer is awaited. */
  awaitedSince?: number;
}

interface View {
  title: string;
  isOffered(about: About): boolean;
  asks(about: About | undefined): Asks;
  /** What the heading says in place of the title. */
  name?(): Child;
  summary(answers: Answers): Child;
  controls(answers: Answers): Child;
  content(answers: Answers): Child;
  /** The content of the dialog, if it is open. */
  detail?(answers: Answers): Child;
}

interface Column<Row> {
  title: Child;
  /** Classes, each after a dot. */
  kind?: string;
  order?: string | false;
  cell: (row: Row) => Child;
}

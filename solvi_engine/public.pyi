from solvi_engine.agent.agent import AgentStep as AgentStep, Episode as Episode
from solvi_engine.agent.memory import LEADS_TO as LEADS_TO
from solvi_engine.atomic import overwrite as overwrite
from solvi_engine.audit.decisions import StoredDecision as StoredDecision
from solvi_engine.audit.erasure import Erasure as Erasure
from solvi_engine.audit.files import write_text as write_text
from solvi_engine.audit.opening import FILE_NAME as FILE_NAME
from solvi_engine.audit.receipts import Receipt as Receipt
from solvi_engine.audit.sandbox import Sandbox as Sandbox
from solvi_engine.core.conditions import (
    OPERATORS as OPERATORS,
    TAKES_LIST as TAKES_LIST,
    TAKES_NOTHING as TAKES_NOTHING,
    Operator as Operator,
    typed_clause as typed_clause,
)
from solvi_engine.core.decision import CAUSES as CAUSES, Check as Check, DecisionTrace as DecisionTrace
from solvi_engine.core.forms import NOT_STATED as NOT_STATED, tags_in as tags_in
from solvi_engine.core.inputs import guessed as guessed, value_like as value_like
from solvi_engine.core.questions import Option as Option
from solvi_engine.core.quotes import Quote as Quote, find_quote as find_quote, line_around as line_around
from solvi_engine.core.tolerance import NumberTolerance as NumberTolerance
from solvi_engine.core.wording import (
    ERASED as ERASED,
    counted as counted,
    encodable as encodable,
    listed as listed,
    outcome as outcome,
    shown as shown,
    suggestion as suggestion,
)
from solvi_engine.erasure.store import NOT_BY_ID as NOT_BY_ID
from solvi_engine.guard.story import approval_of as approval_of, call_story as call_story
from solvi_engine.hook.actions import Access as Access
from solvi_engine.hook.embedded import patched_files as patched_files
from solvi_engine.hook.judging import AgentCall as AgentCall, judge_call as judge_call
from solvi_engine.hook.places import Project as Project, project_root as project_root
from solvi_engine.hook.recording import add_verdict as add_verdict
from solvi_engine.hook.records import HookBody as HookBody
from solvi_engine.knowledge.effects import Retraction as Retraction
from solvi_engine.knowledge.imported import BringBack as BringBack, Gone as Gone, Imported as Imported, Old as Old
from solvi_engine.knowledge.index import DISPUTES as DISPUTES
from solvi_engine.knowledge.items import Fact as Fact, Totals as Totals
from solvi_engine.knowledge.proposals import OpenProposal as OpenProposal
from solvi_engine.knowledge.story import effects_of as effects_of, retraction_story as retraction_story
from solvi_engine.labelling.first_pass import FirstPass as FirstPass
from solvi_engine.labelling.items import RowDetails as RowDetails
from solvi_engine.labelling.results import JobStatus as JobStatus
from solvi_engine.layer.comparisons import compare_models as compare_models, comparisons as comparisons
from solvi_engine.layer.datasets import Dataset as Dataset, read_fixture as read_fixture, table_dataset as table_dataset
from solvi_engine.layer.scoring import Scorecard as Scorecard, estimate as estimate, score as score
from solvi_engine.layer.service import Layer as Layer
from solvi_engine.layer.stats import (
    decision_stats as decision_stats,
    recorded_buckets as recorded_buckets,
    usage_by_model as usage_by_model,
)
from solvi_engine.ledger.chain import fetch_seq as fetch_seq, find_seq as find_seq
from solvi_engine.ledger.decisions import Batch as Batch, DecisionBody as DecisionBody, OperatingMode as OperatingMode
from solvi_engine.ledger.findings import Findings as Findings
from solvi_engine.ledger.records import Record as Record, seq_of as seq_of
from solvi_engine.ledger.request_keys import RequestKey as RequestKey, RequestKeys as RequestKeys
from solvi_engine.ledger.values import pack_fields as pack_fields
from solvi_engine.ledger.versions import Version as Version, VersionBody as VersionBody, standing_of as standing_of
from solvi_engine.monitor.limits import LimitStanding as LimitStanding
from solvi_engine.monitor.state import Bins as Bins
from solvi_engine.policy.changes import PolicyChange as PolicyChange
from solvi_engine.policy.editions import MOST_CHARACTERS as MOST_CHARACTERS
from solvi_engine.policy.past import PastCase as PastCase
from solvi_engine.policy.policy import Drafted as Drafted, Edition as Edition
from solvi_engine.policy.standing import PolicyRule as PolicyRule
from solvi_engine.policy.trials import RuleTrial as RuleTrial
from solvi_engine.progress import DOWNLOADING as DOWNLOADING, Progress as Progress, part_of as part_of
from solvi_engine.promise.account import Account as Account
from solvi_engine.promise.course import Course as Course
from solvi_engine.promise.limits import NEVER as NEVER
from solvi_engine.promise.threshold import Promise as Promise
from solvi_engine.reporting import period_sentences as period_sentences
from solvi_engine.reporting.report import PeriodReport as PeriodReport, columns_of as columns_of
from solvi_engine.review.claims import Claim as Claim, Item as Item
from solvi_engine.review.costs import MAX_CURRENCY as MAX_CURRENCY, MOST_COST as MOST_COST
from solvi_engine.review.fates import why_void as why_void
from solvi_engine.review.labels import ReviewCost as ReviewCost
from solvi_engine.review.orders import ORDERS as ORDERS, Order as Order
from solvi_engine.review.outcomes import COUNTING as COUNTING
from solvi_engine.review.queue import PRIORITIES as PRIORITIES, untouched_hand_overs as untouched_hand_overs
from solvi_engine.review.records import NoteBody as NoteBody
from solvi_engine.review.revisions import Revision as Revision
from solvi_engine.review.stakes import OrderKind as OrderKind
from solvi_engine.review.team_records import (
    MAX_DEFINITION as MAX_DEFINITION,
    MAX_GUIDELINES as MAX_GUIDELINES,
    PolicyBody as PolicyBody,
)
from solvi_engine.slow.answers import as_jev as as_jev
from solvi_engine.slow.backend import BYTES_A_TOKEN as BYTES_A_TOKEN, Backend as Backend, Throttled as Throttled
from solvi_engine.slow.configured import (
    KINDS as KINDS,
    backend_named as backend_named,
    default_name as default_name,
    missing_step as missing_step,
)
from solvi_engine.slow.contract import (
    Closed as Closed,
    ContractError as ContractError,
    Limits as Limits,
    QuestionSpecs as QuestionSpecs,
    check_json as check_json,
)
from solvi_engine.slow.path import (
    Estimate as Estimate,
    SlowPath as SlowPath,
    charged as charged,
    slow_path_from as slow_path_from,
)
from solvi_engine.specialist.search import Attempt as Attempt, attempts_of as attempts_of
from solvi_engine.systems.backlog import Redecided as Redecided
from solvi_engine.systems.building import estimate_slow as estimate_slow, most_calls as most_calls
from solvi_engine.systems.changes import (
    AccountStep as AccountStep,
    ColumnChange as ColumnChange,
    TextGroup as TextGroup,
    TimelineStep as TimelineStep,
    account_over_time as account_over_time,
    timeline as timeline,
    what_changed as what_changed,
)
from solvi_engine.systems.comparing import Comparison as Comparison
from solvi_engine.systems.doubts import DoubtedLabel as DoubtedLabel
from solvi_engine.systems.files import (
    DecidedFile as DecidedFile,
    decide_cases as decide_cases,
    decide_form as decide_form,
    read_cases as read_cases,
    read_outcomes as read_outcomes,
    typed_case as typed_case,
)
from solvi_engine.systems.grouped import can_search as can_search, group_basis as group_basis
from solvi_engine.systems.intake import Intake as Intake, ranks_of as ranks_of
from solvi_engine.systems.learning import Maintained as Maintained
from solvi_engine.systems.money import Money as Money
from solvi_engine.systems.pricing import valued as valued
from solvi_engine.systems.relearning import Relearning as Relearning
from solvi_engine.systems.requests import (
    DecisionRequest as DecisionRequest,
    RequestResult as RequestResult,
    Requests as Requests,
)
from solvi_engine.systems.revising import PreparedChange as PreparedChange
from solvi_engine.systems.routing import route_by_model as route_by_model
from solvi_engine.systems.spec import Spec as Spec, spec_of as spec_of
from solvi_engine.systems.status import (
    LEARNED as LEARNED,
    Event as Event,
    Health as Health,
    Status as Status,
    events_of as events_of,
    standings_of as standings_of,
)
from solvi_engine.systems.system import check_name as check_name, checks_in_words as checks_in_words
from solvi_engine.systems.terms import (
    Difference as Difference,
    Terms as Terms,
    differences as differences,
    slow_path_name as slow_path_name,
)
from solvi_engine.systems.value import Value as Value, value_sentences as value_sentences
from solvi_engine.systems.withdrawing import withdrawal_effects as withdrawal_effects
from solvi_engine.tables.columns import Column as Column, Kind as Kind
from solvi_engine.tables.documents.archives import zipped as zipped
from solvi_engine.tables.documents.collecting import surely_documents as surely_documents
from solvi_engine.tables.documents.original import (
    FILE as FILE,
    ORIGINAL as ORIGINAL,
    TEXT as TEXT,
    are_documents as are_documents,
    original_in as original_in,
    without_file as without_file,
)
from solvi_engine.tables.labels import clean_labels as clean_labels
from solvi_engine.tables.layout import Layout as Layout
from solvi_engine.tables.limits import FILE_BYTES as FILE_BYTES
from solvi_engine.tables.matching import repeated_columns as repeated_columns
from solvi_engine.tables.messages import lines_read as lines_read, own_words as own_words, plain_text as plain_text
from solvi_engine.tables.packed import is_packed as is_packed
from solvi_engine.tables.reading import (
    Table as Table,
    label_cells as label_cells,
    list_sheets as list_sheets,
    load_table as load_table,
    rows_of as rows_of,
)
from solvi_engine.tables.values import read_number as read_number
from solvi_engine.tables.writing import check_writable as check_writable, table_bytes as table_bytes
from solvi_engine.tasks.answer_kinds import (
    AnswerChoice as AnswerChoice,
    kind_of_answer as kind_of_answer,
    read_numbers as read_numbers,
    read_tags as read_tags,
    sole_items as sole_items,
)
from solvi_engine.tasks.class_labels import take_examples as take_examples
from solvi_engine.tasks.examples import Example as Example
from solvi_engine.tasks.leakage import question_about as question_about, telling as telling
from solvi_engine.tasks.own_examples import try_scores as try_scores
from solvi_engine.tasks.pair_columns import find_pairs as find_pairs
from solvi_engine.tasks.promises import (
    promise_of as promise_of,
    read_levels as read_levels,
)
from solvi_engine.tasks.score_columns import (
    FoundScores as FoundScores,
    find_scores as find_scores,
    find_scores_alone as find_scores_alone,
)
from solvi_engine.tasks.score_reader import described as described
from solvi_engine.tasks.settings import SPOT_CHECKS as SPOT_CHECKS, Pairs as Pairs
from solvi_engine.tasks.span_labels import find_document as find_document, quoting_columns as quoting_columns
from solvi_engine.team.accounts import (
    ALONE as ALONE,
    ROLES as ROLES,
    SCOPES as SCOPES,
    SESSION_PREFIX as SESSION_PREFIX,
    SESSION_SECONDS as SESSION_SECONDS,
    Accounts as Accounts,
    Who as Who,
)
from solvi_engine.team.identities import INVITATION_DAYS as INVITATION_DAYS, Identity as Identity
from solvi_engine.team.job_list import JobList as JobList, JobState as JobState, ListedJob as ListedJob
from solvi_engine.training import group_sentences as group_sentences, sentences as sentences
from solvi_engine.training.outlook import Outlook as Outlook
from solvi_engine.training.promise_words import (
    in_words as in_words,
    limit_sentence as limit_sentence,
    promise_sentence as promise_sentence,
)
from solvi_engine.training.recommending import Recommendation as Recommendation
from solvi_engine.training.report import OperatingPoint as OperatingPoint, Report as Report
from solvi_engine.training.scoping import DEFAULT_MISSED as DEFAULT_MISSED, DEFAULT_UP_TO as DEFAULT_UP_TO
from solvi_engine.training.sensitive import sensitive_among as sensitive_among, sensitive_note as sensitive_note
from solvi_engine.training.sentences import (
    headline as headline,
    percent as percent,
    small_print as small_print,
)
from solvi_engine.training.stored_examples import load_examples as load_examples

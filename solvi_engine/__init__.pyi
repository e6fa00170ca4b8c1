from solvi_engine.agent.agent import Agent as Agent
from solvi_engine.agent.environment import Environment as Environment, Outcome as Outcome
from solvi_engine.agent.risk import RiskBudget as RiskBudget
from solvi_engine.audit.receipts import verify_receipt as verify_receipt
from solvi_engine.core.catalog import Catalog as Catalog, Lookup as Lookup
from solvi_engine.core.conditions import Clause as Clause, Condition as Condition
from solvi_engine.core.decision import Decision as Decision, Verdict as Verdict
from solvi_engine.core.questions import Answer as Answer, Question as Question
from solvi_engine.core.quotes import Cited as Cited
from solvi_engine.errors import SolviError as SolviError
from solvi_engine.guard.guard import Guard as Guard
from solvi_engine.labelling.job import LabellingJob as LabellingJob
from solvi_engine.ledger.search import Query as Query
from solvi_engine.policy.policy import WrittenPolicy as WrittenPolicy
from solvi_engine.review.costs import Costs as Costs
from solvi_engine.review.queue import Filter as Filter
from solvi_engine.slow.llm import LLM as LLM
from solvi_engine.specialist.search import Search as Search
from solvi_engine.specialist.specialist import Specialist as Specialist
from solvi_engine.systems.building import build as build
from solvi_engine.systems.built import BuiltSystem as BuiltSystem
from solvi_engine.systems.system import System as System
from solvi_engine.tables.reading import read_table as read_table
from solvi_engine.tables.writing import write_table as write_table
from solvi_engine.tasks.scores import Scores as Scores
from solvi_engine.workspace import Knowledge as Knowledge, Workspace as Workspace

"""The English words that the reader knows. A word that is not here never establishes a sign."""

import re


def split(text: str) -> list[str]:
    return text.split()


def listed(text: str) -> frozenset[str]:
    return frozenset(split(text))


def _verbs(text: str) -> dict[str, tuple[str, bool]]:
    """Each form of these verbs, with its stem and whether it is past. Irregular ones are written "fall/fell/fallen"."""
    forms: dict[str, tuple[str, bool]] = {}
    for stem, *past in (entry.split("/") for entry in text.split()):
        root = re.sub(r"(?<=[^aeiou])y$", "i", stem).removesuffix("e")
        past = past or [f"{root}ed", f"{stem}{stem[-1]}ed"]
        present = [stem, f"{stem}s", f"{root}es", *(f"{each}ing" for each in (stem, root, stem + stem[-1]))]
        forms |= dict.fromkeys(past, (stem, True)) | dict.fromkeys(present, (stem, False))
    return forms


def _nouns(text: str) -> frozenset[str]:
    return frozenset(form for noun in text.split() for form in (noun, f"{noun}s", f"{noun}es", f"{noun[:-1]}ies"))


_RISES = _verbs("""
    rise/rose/risen grow/grew/grown gain add climb jump leap/leapt/leaped soar surge rally increase advance expand
    rocket skyrocket spike rebound recover improve strengthen appreciate swell boost lift hike bounce firm balloon""")
_FALLS = _verbs("""
    fall/fell/fallen drop decline decrease shrink/shrank/shrunk lose/lost plunge plummet sink/sank/sunk slide/slid slip
    slump tumble dip dive nosedive crash collapse crater tank ease retreat weaken contract shed/shed cut/cut reduce
    slash lower trim depreciate sag skid dwindle axe bleed/bled haemorrhage hemorrhage erase wipe diminish soften""")
# After these, a figure is what somebody expects or wants.
_PLANS = _verbs(
    "expect forecast predict project aim plan hope want target anticipate propose promise pledge seek/sought"
)
_SAYS = _verbs("""
    say/said tell/told find/found show/showed/shown suggest reveal indicate announce note confirm report estimate""")
# What follows one of these verbs says it all: "46% chose rail" may be labelled "rail".
_CHOICES = _verbs("""
    choose/chose/chosen prefer pick select favour favor opt vote back name cite mention use take/took/taken go/went/gone
    come/came receive get/got travel commute spend/spent allocate earmark identify point blame rely live work
    study belong""")
# The figure belongs to the object of these verbs: "the poll puts Labour on 34%".
_GIVES = _verbs("give/gave/given put/put pay/paid award allocate grant include offer place leave/left send/sent")
_EARNS = _verbs("earn make/made generate gross net bring/brought raise collect win/won return yield")
_SPENDS = _verbs("spend/spent owe borrow")
# The figure after these is an amount as it stands.
_STATES = _verbs("""
    reach hit/hit stand/stood total record post log register score sell/sold buy/bought produce build/built ship deliver
    employ hire hold/held own account represent constitute comprise contribute supply provide cover contain cost/cost
    charge average measure weigh last run/ran draw/drew/drawn attract handle carry serve host welcome see/saw/seen
    manage achieve secure poll capture claim command control lead/led follow trail top rank finish end close open
    start begin/began remain stay sit/sat settle peak trade value price rent fetch count number amount process treat
    admit enrol enroll export import harvest plant grow/grew/grown mine emit consume need require invest donate commit
    set/set budget devote dedicate assign save lend/lent issue publish write/wrote/written read/read complete install
    operate boast clock notch tally bag rack pull catch/caught land walk cycle drive/drove/driven fly/flew/flown
    swim/swam ride/rode span stretch extend seat house accommodate store recycle sleep/slept eat/ate drink/drank
    watch play visit pass answer resolve book bill fund obtain retain keep/kept list feature occupy experience suffer
    incur face slow accelerate narrow widen double triple halve swing/swung turn hover retail rate test detect observe
    spot survey interview support oppose agree disagree approve disapprove like dislike believe think/thought
    feel/felt know/knew speak/spoke withdraw/withdrew die fail abstain reject describe consider shop exercise attend
    beat/beat overtake/overtook become/became concede manufacture assemble rescue adopt sign arrive range vary do/did
    ask cause apply exist deploy order display  teach/taught graduate vaccinate diagnose
    absorb bid/bid quote sponsor pump refine extract discharge infect affect kill injure destroy damage
    displace recruit launch release stream download view cast/cast enter qualify chip convert hand""")
VERBS = _STATES | _SPENDS | _EARNS | _GIVES | _CHOICES | _SAYS | _PLANS | _RISES | _FALLS
PLANS, SAYS, CHOICES, GIVES, EARNS, SPENDS = map(frozenset, (_PLANS, _SAYS, _CHOICES, _GIVES, _EARNS, _SPENDS))
MOVES = dict.fromkeys([*_RISES, "up", "higher", "firmer", "stronger"], 1) | dict.fromkeys(
    [*_FALLS, "down", "lower", "weaker", "softer"], -1
)
# Verbs that are known, but of which a figure may be a change in either direction, or another's.
UNDIRECTED = frozenset(_verbs("slow accelerate narrow widen swing/swung vary do/did suffer concede fail"))
# Verbs of flows that run against each other, each with the number of its pair and its side.
OPPOSITES = {
    form: (pair, bool(side))
    for pair, entry in enumerate(
        split("""
        buy/bought,purchase|sell/sold import|export open|close,shut/shut deposit|withdraw/withdrew emit|absorb
        hire,recruit|fire,sack,dismiss,lay/laid lend/lent|borrow,owe pay/paid|receive arrive|leave/left,depart""")
    )
    for side, verbs in enumerate(entry.split("|"))
    for form in _verbs(verbs.replace(",", " "))
}
# Past forms that do not end in -ed. They are verbs, but say nothing of a sign.
IRREGULAR = listed("""
    broke broken blew blown threw thrown tore torn wore worn stole stolen swept struck stuck shook shaken shot sprang
    froze frozen fought flung hung hid laid met dealt dug bore borne burnt crept fed fled forgot meant spun wound sung
    overspent underspent overran overshot undershot outran outsold outgrew outdid underwent upheld withheld forgave""")
# Forms in -ing that are verbs far more often than nouns.
GERUNDS = listed("""
    reaching hitting totalling totaling selling earning scoring recording posting making taking accounting providing
    supplying contributing generating producing bringing attracting drawing receiving winning averaging costing holding
    employing representing standing coming finishing reporting handling getting securing raising choosing preferring
    following trailing leading closing ending peaking charging paying using serving carrying delivering citing""")

# Nouns that make a figure a change, and nouns that make it a balance, with their signs.
CHANGES = dict.fromkeys(
    _nouns(
        "rise gain increase growth jump surge rally climb expansion improvement uptick hike boost gainer riser return"
    ),
    1,
) | dict.fromkeys(
    _nouns("""fall drop decline decrease reduction cut dip slump plunge slide contraction downturn tumble collapse
        crash shrinkage faller loser decliner depreciation deflation retreat selloff sell-off pullback drawdown"""),
    -1,
)
BALANCES = dict.fromkeys(_nouns("profit surplus inflow"), 1) | dict.fromkeys(
    _nouns("loss deficit shortfall outflow overdraft overdrawn writedown write-down write-off"), -1
)
PLANNED = _nouns("target goal forecast projection expectation guidance quota limit cap threshold consensus")
# What a number measures, so that a profit is not charted as revenue. Words of one entry mean the same.
MEASURES = {
    word: entry.split("/")[0]
    for entry in split("""
    revenue/sale/turnover/taking profit/loss/earning/income/surplus/deficit/shortfall margin debt fee
    cost/expense/spending/expenditure/price/budget/rent headcount dividend tax salary/wage export import asset
    valuation inflation unemployment deposit""")
    for word in _nouns(entry.replace("/", " "))
}
# Nouns that name a quantity, and not whose it is.
QUANTITIES = frozenset([*MEASURES, *CHANGES, *BALANCES]) | _nouns("""
    share stock rate figure number amount level value total average median mean population output production attendance
    turnout temperature rainfall snowfall demand supply volume count score time wait length height weight speed size
    emission consumption usage use traffic enrolment enrollment membership employment gdp economy index result balance
    flow support approval proportion percentage expectancy capacity yield delivery shipment order visit spend pay bill
    funding investment prevalence coverage accuracy efficiency reading sum cup glass serving portion bottle pint litre
    market workforce staff audience circulation productivity ownership satisfaction occupancy penetration high low""")
# Nouns that may be left off the end of a label: "the retail arm" is "retail".
KINDS = QUANTITIES | _nouns("""
    arm unit division segment business plant factory store branch shop office site region area team department sector
    service group party category line brand model campus warehouse operation industry outlet""")
# Other nouns of which a sum or a percentage is plainly the size: "a 5% stake", but not "a 5% hit".
SIZED = (
    QUANTITIES
    | PLANNED
    | _nouns("""
    stake tariff duty levy chance probability risk majority minority lead vote turnout discount commission premium slice
    grant contract deal bonus fine penalty loan donation prize fund package offer bid payment payout subsidy gift award
    allocation contribution fare pension fortune worth wealth saving reserve receipt proceed outlay maximum minimum peak
    record rating concentration content humidity incidence frequency mortality ratio alcohol fat interest purse ticket
    compensation capitalisation capitalization gross haul ebitda cash capital equity payroll tuition""")
)
# With one of these, a name in the phrase may be somebody else's: "Intel's rival".
RELATIONS = _nouns("""
    rival competitor owner parent subsidiary supplier partner neighbour neighbor brother sister son daughter wife
    husband mother father friend colleague successor predecessor opponent challenger peer rest outside teammate""")
# Subjects that point back at an earlier one, and words that name nobody.
BACK = listed("it he she they company firm group club retailer carmaker city country team chain bank figure")
EMPTY = listed("""
    those these them one ones both all each respondents people analysts experts researchers officials year years month
    week day period quarter time times event contrast comparison addition fact particular turn end place course whole
    survey poll study report data table list second third first fourth fifth last next top bottom lead record same
    highest lowest largest smallest biggest best worst most least unchanged steady stable close responsible
    thousand million billion average offset former latter nationwide""")
DENIALS = listed("not never no nor neither cannot without hardly failed fails unable")
# The reader knows no other language, and these give one away.
FOREIGN = listed("der die das und bei mit von les des et une sont pour el los las y con para della sono het een och")
HEARSAY = listed(
    "false untrue denied denies wrongly incorrect incorrectly mistakenly erroneously rumour rumor if unless"
)

# The part of speech of each small word, as one of the tags of `words.py`.
SMALL = {
    word: tag
    for tag, words in {
        "d": "a an the its their his her our my your this these those another every",
        "o": "of",
        "p": """in on at for from to by with among amongst across during per over under into through within via around
            after before since despite against than behind above below between outside except excluding without unlike
            like near until following amid beyond towards toward including versus vs upon according""",
        "&": "and or & nor",
        ";": "; but while whilst whereas although though yet as when because so meanwhile however",
        "x": """is are was were be been being has have had having will would can could may might should must does do did
            isn't aren't wasn't weren't don't doesn't didn't hasn't haven't won't wouldn't cannot can't""",
        "r": "it they he she we i you there them",
        "c": "which who whose where",
        "h": "that",
        "n": "not never",
        "a": """about roughly approximately nearly almost just only some also still now then again already even up down
            out off back aside ahead higher lower respectively each overall altogether together combined alone apiece
            further mere whopping worth far well much too instead later earlier ago away here more less
            fewer ever once both all""",
    }.items()
    for word in words.split()
}

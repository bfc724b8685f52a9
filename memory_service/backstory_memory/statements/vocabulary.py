"""The English words that the rules for facts know."""


def _either(words: str) -> str:
    return f"(?:{'|'.join(word.replace('_', ' ') for word in words.split())})"


OCCUPATION = _either(
    r"""
    accountant actor actress actuary administrator advis[eo]r agent analyst animator apprentice
    architect artist assistant athlete attendant attorney auditor author baker banker barber barista
    barrister bartender beekeeper bookkeeper bricklayer broker builder butcher carer caregiver
    carpenter cashier ceo cfo chef chemist chiropractor cleaner clerk coach composer conductor
    consultant contractor coordinator copywriter counsell?or courier cto curator dancer dentist
    designer detective dev developer dietitian diplomat director dispatcher doctor driver economist
    editor educator engineer entrepreneur executive farmer filmmaker firefighter fisherman florist
    founder freelancer gardener gp guard guide hairdresser hygienist illustrator inspector
    instructor intern interpreter investigator janitor jeweller joiner journalist judge
    landscaper lawyer lead lecturer librarian lifeguard locksmith machinist manager marketer mason
    mechanic midwife nanny novelist nurse nutritionist officer operator optometrist owner painter
    paralegal paramedic pastor pharmacist photographer physicist physio pilot planner plumber
    postdoc postman practitioner priest principal producer professor programmer psychiatrist
    publisher ranger realtor receptionist recruiter rep reporter representative researcher roofer
    sailor salesman salesperson scientist sculptor secretary singer soldier solicitor sommelier
    specialist strategist student stylist supervisor surgeon surveyor sysadmin tailor teacher tech
    tester trader trainer translator trucker tutor underwriter vet veterinarian waiter waitress
    welder worker writer \w+ologist \w+ician \w*therapist \w+ographer
    """
)
# Before an occupation, these make it a manner of speaking, a pastime or a thing of the past.
NOT_A_JOB = _either(
    """
    terrible awful bad lousy horrible poor slow fast nervous careful safe good great decent hard
    quick big bit bit_of real total amateur hobby hobbyist home aspiring wannabe future former
    retired ex armchair backseat weekend dog cat pet fan friend slave sunday keyboard couch fake
    pretend secret double free lifelong eternal natural born regular glorified human walking level
    chronic serial messy compulsive meticulous night morning visual honorary self-appointed unpaid
    """
)
DIET = _either(
    """
    vegan vegetarian pescatarian pescetarian flexitarian keto ketogenic paleo halal kosher
    gluten[-_]free dairy[-_]free low[-_]carb low[-_]fodmap plant[-_]based carnivore veggie
    """
)
# A value ends before one of these.
BOUNDARY = _either(
    r"""
    and but because since so as although though when whenever while where which who that with
    without for from after before until last this next in_\d+ in_the on at now nowadays these
    currently today tonight yesterday recently lately too also anymore any_more again more than
    very a_lot instead either lol haha btw tbh please thanks by_the by_trade by_profession i i'm
    if unless back about around over (?:a|an|a_few|\w+)_(?:days?|weeks?|months?|years?)_ago
    """
)
# A liking that begins so is a reaction to the conversation, and no lasting taste.
NOT_A_TASTE = _either(
    """
    it this that these those them you your yours u him her me myself how what when where why the_way
    the_idea the_sound the_look the_first the_second the_third the_last the_new to_say to_think
    to_admit to_ask to_bother to_break to_be to_tell to_interrupt having_to being_wrong option
    both either neither all everything nothing anything something one my_life
    """
)
# Some are towns too, but rarely where someone says that they live.
NOT_A_PLACE = _either(
    """
    a an my our your his her their this that fear hope denial constant paradise harmony liberty
    independence peace reality luxury comfort misery surprise union enterprise mobile normal split
    college university spring summer winter sale deal best most much man bar bay police orange opera
    mission temple commerce industry progress plan eden babylon metropolis gotham
    """
)
# Places that the gazetteer lacks.
REGIONS = """
    Alabama Alaska Arizona Arkansas California Colorado Connecticut Delaware Florida Hawaii Idaho
    Illinois Indiana Iowa Kansas Kentucky Louisiana Maine Maryland Massachusetts Michigan Minnesota
    Mississippi Missouri Montana Nebraska Nevada New_Hampshire New_Jersey New_Mexico New_York
    North_Carolina North_Dakota Ohio Oklahoma Oregon Pennsylvania Rhode_Island South_Carolina
    South_Dakota Tennessee Texas Utah Vermont Virginia Washington Wisconsin Wyoming Alberta
    British_Columbia Manitoba New_Brunswick Newfoundland Nova_Scotia Ontario Quebec Saskatchewan
    Yukon Queensland New_South_Wales Tasmania England Scotland Wales Britain Cornwall Devon Kent
    Essex Sussex Surrey Suffolk Dorset Somerset Cumbria Orkney Shetland Highlands Midlands Bavaria
    Saxony Tyrol Brittany Normandy Provence Catalonia Andalusia Galicia Algarve Madeira Mallorca
    Tenerife Tuscany Sicily Sardinia Crete Lapland Holland Czechia Korea Kerala Goa Punjab Gujarat
    Bali Hokkaido Okinawa Patagonia Europe Asia Africa America UK US USA UAE NZ NYC LA SF DC
    Washington_DC Bay_Area States Ghent Frankfurt Newcastle Hull Stoke
"""
PLACE_ENDING = _either(
    """
    ville burgh? borough bury shire chester cester mouth thorpe wick wich stead ington ingham dorf
    hausen heim ingen stadt kirchen sund holm grad
    """
)
PLACE_WORD = _either(
    """
    bay beach bridge city coast county creek falls harbou?r heights hills? islands? lake park
    springs valley village
    """
)
PLACE_OPENING = _either(
    """
    st saint san santa são port fort lake mount bad isle_of
    """
)
# What people "live in" and "move to" without leaving home.
PRODUCT = _either(
    r"""
    linux windows mac macos macbook android ios iphone ipad pixel samsung apple google microsoft
    amazon ubuntu debian fedora arch nix nixos mint vim emacs neovim helix zed cursor sublime vs
    vscode visual_studio xcode intellij pycharm jetbrains eclipse terminal tmux bash zsh fish python
    rust go golang java kotlin swift scala ruby rails django flask react vue svelte angular node
    deno bun typescript javascript haskell elixir postgres postgresql mysql sqlite redis kafka mongo
    mongodb oracle prisma drizzle docker kubernetes terraform aws azure gcp heroku vercel netlify
    git github gitlab jira confluence linear trello asana monday\.com basecamp notion obsidian roam
    evernote todoist airtable excel word powerpoint outlook sheets docs office teams slack zoom
    discord signal telegram whatsapp gmail proton fastmail chrome firefox safari brave edge arc
    figma sketch canva photoshop illustrator lightroom premiere blender unity unreal godot ableton
    logic autocad revit matlab jupyter rstudio tableau salesforce hubspot zendesk sap quickbooks
    xero shopify stripe wordpress ghost substack medium spotify netflix youtube twitter mastodon
    bluesky threads reddit instagram facebook tiktok linkedin twitch steam kindle verizon vodafone
    chatgpt copilot gemini minecraft fortnite roblox skyrim sims stardew animal_crossing warcraft
    azeroth hyrule narnia hogwarts mordor gondor rivendell westeros winterfell middle[-_]earth
    the_shire shire wonderland neverland oz atlantis wakanda tatooine la_la_land groundhog_day hell
    heaven limbo mars crocs lululemon
    """
)
CALENDAR = _either(
    """
    mondays? tuesdays? wednesdays? thursdays? fridays? saturdays? sundays? mon tues? wed thurs? fri
    january february march july september october november december today tomorrow tonight christmas
    easter noon midnight next last first early late
    """
)
ALLERGEN = _either(
    r"""
    \w*nut almond cashew pecan pistachio macadamia sesame seed soy soya tofu lupin mustard celery
    gluten wheat barley rye oat buckwheat corn rice grain yeast milk dairy lactose casein whey
    cheese butter cream egg \w*fish seafood shrimp prawn crab lobster mussel oyster clam scallop
    squid octopus mollus[ck] crustacean salmon tuna cod anchovy meat beef pork lamb chicken poultry
    bacon gelatine? \w*fruit \w*berry kiwi banana mango papaya pineapple avocado apple pear peach
    plum cherry apricot fig grape \w*melon citrus orange lemon lime lychee kumquat pomegranate
    persimmon tomato potato pepper chill?i nightshade aubergine eggplant carrot onion garlic allium
    leek fennel spinach cucumber mushroom \w*pea \w*bean lentil legume olive cilantro coriander
    cinnamon cumin paprika saffron ginger mint vanilla spice chocolate cocoa coffee caffeine honey
    sugar fructose alcohol wine beer sul(?:ph|f)ite msg dye histamine oil quinoa chamomile lavender
    \w+cillin \w+mycin \w+cycline \w+floxacin \w+caine \w+profen \w+sporin \w+pril \w*statin aspirin
    naproxen paracetamol acetaminophen codeine morphine opioid opiate sul(?:ph|f)a
    sul(?:ph|f)onamide nsaid antibiotic ana?esthetic iodine insulin drug medication cat dog horse
    rabbit hamster bird pet animal dander fur hair feather down wool bee wasp hornet ant mosquito
    sting bite venom mite dust mou?ld pollen grass ragweed birch hay tree flower lily ivy latex
    nickel cobalt metal adhesive plaster perfume fragrance detergent lanolin chlorine sunscreen
    smoke
    """
)
# Occupations that people also call themselves after, beside their job.
PASTIME = _either(
    """
    actor actress artist author baker builder chef cleaner coach composer dancer detective driver
    gardener guard guide judge lead novelist owner painter photographer planner sailor singer
    student tester worker writer
    """
)
# These say that a home or a job has changed.
LIFE_EVENT = _either("moved relocated emigrated started joined landed got_a took_a")
# A clause that begins so has a subject other than the writer.
OTHERS = _either("my our his her their he she they you we people")
NOT_A_NAME = _either(
    """
    a an the he she they we
    not so on at in back when later maybe if after before anytime now once whenever as by
    from with about around up out over via sometime asap soon again right whatever anything what
    that this it your my no names crazy old old-fashioned lazy paranoid naive stupid silly picky
    biased cynical stubborn weird nuts mad boring dumb cheap curious sceptical skeptical impressed
    surprised unconvinced sure sorry fine good ok okay here there done ready tired happy glad new
    just still also very really too going trying looking lost stuck busy sick hungry late free home
    out off wrong right mud legion toast dead broke serious confused missing different common long
    short hard spelled spelt listed required null undefined none irrelevant nobody ishmael batman
    spartacus groot sherlock captain team type gen level player number pro anti english welsh
    scottish irish dutch asian european african black white latina latino christian catholic muslim
    jewish hindu buddhist mormon atheist vegan vegetarian aries taurus gemini virgo libra scorpio
    sagittarius capricorn aquarius pisces
    """
)
# The words for each kind of person who is close. A user has one of each of the first two.
PEOPLE = {
    "partner": "wife|husband|partner|spouse|girlfriend|boyfriend|fianc[eé]e?",
    "manager": "manager|boss|supervisor",
    "son": "son",
    "daughter": "daughter",
    "mother": "mother|mum|mom",
    "father": "father|dad",
    "sister": "sister",
    "brother": "brother",
    "best_friend": "best friend",
    "dog": "dog|puppy",
    "cat": "cat|kitten",
}
RELATION = f"(?:{'|'.join(PEOPLE.values())})"

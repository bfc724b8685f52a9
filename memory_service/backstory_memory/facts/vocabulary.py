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
    retired ex armchair backseat weekend dog cat pet fan friend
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
NOT_A_PLACE = _either(
    """
    a an my our your his her their this that fear hope denial constant sweatpants pyjamas pajamas
    spreadsheets meetings chaos the_moment the_past the_present the_real the_terminal the_next
    the_other another linux windows mac macos android ios iphone vim emacs neovim python rust
    typescript postgres excel slack notion gmail aws git github
    """
)
# A clause that begins so has a subject other than the writer.
OTHERS = _either("my our his her their he she they you we people")
NOT_A_NAME = _either(
    """
    a an the not so on at in back when later tomorrow maybe if after before anytime now crazy old
    lazy paranoid naive stupid silly sometime tonight asap sure sorry fine good ok okay here done
    back ready tired happy glad new just still also very really too going trying looking
    american british english french german spanish italian irish scottish welsh dutch swedish
    canadian australian indian chinese japanese korean mexican brazilian polish russian greek
    turkish portuguese nigerian christian catholic muslim jewish hindu buddhist vegan vegetarian
    """
)

"""LendingClub's loans as other servicers might write them. Each style takes and returns a frame of strings."""

import numpy as np
import pandas as pd

from lcmodels.io.inference import corrections
from lcmodels.io.inference.fields import find_unknown_status_words
from lcmodels.loans.units import UNSETTLED_UNIT

OFF_POLICY_PREFIX = "Does not meet the credit policy. Status:"
STATUSES = ["Fully Paid", "Charged Off", OFF_POLICY_PREFIX + "Fully Paid", OFF_POLICY_PREFIX + "Charged Off"]
STATUSES += ["Current", "In Grace Period", "Late (16-30 days)", "Late (31-120 days)"]
MONEY_COLUMNS = (
    "loan_amnt funded_amnt funded_amnt_inv installment out_prncp total_pymnt total_pymnt_inv total_rec_prncp "
)
MONEY_COLUMNS += "total_rec_int total_rec_late_fee recoveries collection_recovery_fee last_pymnt_amnt"
DATE_COLUMNS = ["issue_d", "last_pymnt_d", "last_credit_pull_d", "earliest_cr_line"]


def parse_numbers(column):
    return pd.to_numeric(column.str.extract(r"(-?[\d.]+)")[0])


def format_dates(loans, date_format):
    return {name: pd.to_datetime(loans[name], format="%b-%Y").dt.strftime(date_format) for name in DATE_COLUMNS}


def map_statuses(loans, words):
    return loans["loan_status"].map(dict(zip(STATUSES, words.split(","), strict=True)))


def map_grades(loans, words):
    return loans["grade"].map(dict(zip("ABCDEFG", words.split(), strict=True)))


def rename_columns(loans, pairs):
    """Keep only the columns named, in pairs such as "id=Loan Number; ...". The url marks simulated loans."""
    names = dict(pair.strip().split("=") for pair in pairs.split(";"))
    return loans[[*names, "url"]].rename(columns=names | {"url": "Link"})


def abbreviated(loans):
    changed = loans.assign(
        loan_status=map_statuses(loans, "PIF,CO,PIF-NP,CO-NP,CUR,GRC,L30,L120"),
        int_rate=parse_numbers(loans["int_rate"]) / 100,
        term=parse_numbers(loans["term"]),
        grade=map_grades(loans, "1 2 3 4 5 6 7"),
        **format_dates(loans, "%Y%m%d"),
    )
    return rename_columns(
        changed,
        "id=ln_no; funded_amnt=orig_bal; term=trm; int_rate=cpn; installment=sched_pmt; grade=rsk_grd; "
        "issue_d=orig_dt; loan_status=stat; out_prncp=cur_bal; total_pymnt=tot_pd; recoveries=recov; "
        "collection_recovery_fee=coll_fee; last_pymnt_d=lst_pmt_dt; fico_range_low=orig_fico; "
        "last_fico_range_low=cur_fico; annual_inc=ann_inc; dti=dti; addr_state=st; purpose=purp",
    )


def camel_case(loans):
    changed = loans.assign(
        loan_status=map_statuses(
            loans,
            "Repaid,WrittenOff,RepaidOutsidePolicy,WrittenOffOutsidePolicy,Performing,Arrears1To15,Arrears16To30,"
            "Arrears31Plus",
        ),
        int_rate=(100 * parse_numbers(loans["int_rate"])).round(),
        term=parse_numbers(loans["term"]) // 12,
        annual_inc=(parse_numbers(loans["annual_inc"]) / 12).round(2),
        grade=map_grades(loans, "Platinum Gold Silver Bronze Copper Iron Lead"),
        dti=parse_numbers(loans["dti"]) / 100,
        **format_dates(loans, "%Y-%m-%d"),
    )
    return rename_columns(
        changed,
        "id=LoanReference; loan_amnt=RequestedAmount; funded_amnt=AmountFinanced; term=TenorYears; "
        "int_rate=CouponBps; grade=RiskTier; issue_d=FundingDate; loan_status=AccountStatus; "
        "total_rec_prncp=PrincipalCollected; total_rec_int=InterestCollected; total_rec_late_fee=LateFeesCollected; "
        "recoveries=PostChargeOffRecoveries; collection_recovery_fee=CollectionCosts; last_pymnt_d=LastPaymentDate; "
        "last_fico_range_high=RefreshedCreditScore; fico_range_high=CreditScore; annual_inc=MonthlyIncome; "
        "dti=DebtToIncome; home_ownership=HousingStatus; emp_length=EmploymentLength; verification_status=Checked",
    )


def upper_snake(loans):
    changed = loans.assign(
        **{name: (100 * parse_numbers(loans[name])).round().astype("Int64") for name in MONEY_COLUMNS.split()},
        loan_status=map_statuses(loans, "CLOSED,LOSS,CLOSED_EXC,LOSS_EXC,OPEN,OPEN_G,OPEN_1,OPEN_2"),
        sub_grade=map_grades(loans, "P Q R S T U V") + "-" + loans["sub_grade"].str[1],
        **format_dates(loans, "%m/15/%Y"),
    )
    return rename_columns(
        changed,
        "id=ACCOUNT_ID; loan_amnt=APPLIED_AMT; funded_amnt=ORIGINAL_PRINCIPAL; funded_amnt_inv=INVESTOR_PRINCIPAL; "
        "term=ORIGINAL_TERM; int_rate=NOTE_RATE; installment=P_AND_I; sub_grade=CREDIT_TIER; issue_d=BOOKED_ON; "
        "loan_status=DISPOSITION; out_prncp=UPB; total_pymnt_inv=INVESTOR_CASH; total_pymnt=CASH_RECEIVED; "
        "recoveries=RECOVERED; collection_recovery_fee=AGENCY_COMMISSION; last_pymnt_d=LAST_PAID_ON; "
        "last_pymnt_amnt=LAST_PAID_AMT; last_credit_pull_d=BUREAU_REFRESH_DATE; last_fico_range_low=FICO_NOW; "
        "revol_util=REVOLVING_UTILIZATION; inq_last_6mths=INQUIRIES_6M; zip_code=POSTAL_CODE",
    )


def spaced_words(loans):
    """Its total leaves out recoveries, and it has dates that could be taken for the issue or the last payment."""
    issued = pd.to_datetime(loans["issue_d"], format="%b-%Y").dt.to_period("M")
    changed = loans.assign(
        loan_status=map_statuses(
            loans,
            "Paid in full,Defaulted,Paid in full (legacy),Defaulted (legacy),Up to date,1-15 days past due,"
            "16-30 days past due,31+ days past due",
        ),
        total_pymnt=(parse_numbers(loans["total_pymnt"]) - parse_numbers(loans["recoveries"])).map("${:,.2f}".format),
        funded_amnt=parse_numbers(loans["funded_amnt"]) / 1000,
        term=(parse_numbers(loans["term"]) // 12).astype(str) + " years",
        grade=map_grades(loans, "AAA AA A BBB BB B CCC"),
        first_due=(issued + 1).astype(str),
        maturity=(issued + parse_numbers(loans["term"])).astype(str),
        apr=parse_numbers(loans["int_rate"]) + 1.9,
        annual_inc=parse_numbers(loans["annual_inc"]) / 1000,
        **format_dates(loans, "%d %B %Y"),
    )
    return rename_columns(
        changed,
        "first_due=First due; maturity=Final due; funded_amnt=Advance ($000); term=Length of loan; apr=APR; "
        "int_rate=Annual interest (%); installment=Monthly repayment; grade=Rating; issue_d=Drawn down; "
        "loan_status=Where things stand; total_pymnt=Borrower has paid; recoveries=Debt sale proceeds; "
        "collection_recovery_fee=Agent's cut; last_pymnt_d=Most recent repayment; annual_inc=Income ($000); "
        "earliest_cr_line=First credit line; last_fico_range_low=Credit score",
    )


def cryptic(loans):
    """Every column, shuffled, under names that say nothing."""
    changed = loans.assign(
        loan_status=map_statuses(loans, "10,40,11,41,1,2,3,4"),
        grade=map_grades(loans, "k c x a m t f"),
        sub_grade=loans["sub_grade"].map(lambda name: 35 - 5 * "ABCDEFG".index(name[0]) - int(name[1])),
        **format_dates(loans, "%Y%m"),
    )
    shuffled = changed.iloc[:, np.random.default_rng(0).permutation(changed.shape[1])]
    return shuffled.set_axis([f"F{index:03}" for index in range(shuffled.shape[1])], axis=1)


NAMED_STYLES = [abbreviated, camel_case, upper_snake, spaced_words]
# What a user must say about each style, as its names and words do not.
COLUMN_ANSWERS = {"loan_status": "Where things stand", "collection_recovery_fee": "Agent's cut"}
STATUS_ANSWERS = {
    "CLOSED": "paid",
    **dict.fromkeys(["PIF-NP", "CO-NP", "CLOSED_EXC", "LOSS_EXC"], "off_policy"),
    **dict.fromkeys(["Paid in full (legacy)", "Defaulted (legacy)"], "off_policy"),
    **dict.fromkeys(["GRC", "OPEN_G"], "grace"),
    **dict.fromkeys(["L30", "OPEN_1"], "late"),
    **dict.fromkeys(["L120", "OPEN_2"], "very_late"),
}


def settle_proposal(proposal):
    """Return proposal.lender after answering its open questions."""
    lender = proposal.lender
    for name, column_name in COLUMN_ANSWERS.items():
        if column_name in proposal.tape.columns:
            lender = corrections.set_column(lender, proposal.tape, name, column_name)
    for word in find_unknown_status_words(lender, proposal):
        lender = corrections.set_status(lender, word, STATUS_ANSWERS[word])
    if lender.get_column_sources("loan_amnt")[0].unit == UNSETTLED_UNIT:
        lender = corrections.set_unit(lender, "loan_amnt", "cents")
    return lender

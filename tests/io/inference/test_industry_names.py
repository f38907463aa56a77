"""The column names of real lenders' tapes, on made-up rows.

Each header lists `name=field` for a column that is that field, and `name~source` for a decoy that is filled with the
values of `source`, so that only its name can rule it out. A field that ends in "?" may be left unmapped.
"""

import numpy as np
import pandas as pd
import pytest

import lcmodels as lc
from lcmodels.finance.schedule import compute_installment, compute_scheduled_balance
from samples import write_csv

HEADERS = {
    "bondora": """ReportAsOfEOD=snapshot; LoanId=id; LoanNumber=id?; ListedOnUTC~issue_d; BiddingStartedOn~issue_d;
        BidsApi~loan_amnt; PartyId~id; LoanApplicationStartedDate~issue_d; LoanDate=issue_d; ContractEndDate~maturity_d;
        FirstPaymentDate~issue_d; MaturityDate_Original=maturity_d; MaturityDate_Last~maturity_d; LanguageCode~term;
        Age~borrower_age; AppliedAmount=loan_amnt; Amount=funded_amnt; Interest=int_rate; LoanDuration=term;
        MonthlyPayment=installment; EmploymentDurationCurrentEmployer~term; IncomeFromPrincipalEmployer~loan_amnt;
        LiabilitiesTotal~out_prncp; MonthlyPaymentDay~age; PlannedPrincipalTillDate~total_rec_prncp;
        PlannedInterestTillDate~total_rec_int; LastPaymentOn=last_pymnt_d; CurrentDebtDaysPrimary=days_past_due;
        CurrentDebtDaysSecondary~days_past_due; ExpectedLoss~int_rate; ExpectedReturn~int_rate;
        ProbabilityOfDefault~int_rate; PrincipalOverdueBySchedule~out_prncp; EAD1~out_prncp;
        PrincipalRecovery~total_rec_prncp; Rating=grade; Rating_V0~grade; Status=loan_status;
        ActiveLateCategory~loan_status; CreditScoreEsEquifaxRisk~grade; PrincipalPaymentsMade=total_rec_prncp;
        InterestAndPenaltyPaymentsMade=total_rec_int; PrincipalWriteOffs~out_prncp; PrincipalBalance=out_prncp;
        InterestAndPenaltyBalance~out_prncp; AmountOfPreviousLoansBeforeLoan~loan_amnt; NextPaymentNr~age;
        PreviousRepaymentsBeforeLoan~total_pymnt; GracePeriodStart~issue_d""",
    "fannie_mae": """POOL_ID~id; LOAN_ID=id; ACT_PERIOD~snapshot; ORIG_RATE=int_rate; CURR_RATE=int_rate?;
        ORIG_UPB=loan_amnt; ISSUANCE_UPB~loan_amnt; CURRENT_UPB=out_prncp; ORIG_TERM=term; ORIG_DATE=issue_d;
        FIRST_PAY~issue_d; LOAN_AGE=age; REM_MONTHS=remaining_term; ADJ_REM_MONTHS~remaining_term; MATR_DT=maturity_d;
        OLTV~int_rate; NUM_BO~term; CSCORE_B=fico_range_low; CSCORE_C~fico_range_low; OCC_STAT~loan_status;
        STATE=addr_state; MSA~loan_amnt; MI_PCT~int_rate; LAST_UPB~out_prncp; TOT_SCHD_PRNCPL~total_rec_prncp;
        LAST_PAID_INSTALLMENT_DATE=last_pymnt_d; DISPOSITION_DATE~snapshot; ASSET_RECOVERY_COSTS~total_rec_int;
        NON_INTEREST_BEARING_UPB~out_prncp; ORIGINAL_LIST_PRICE~loan_amnt; CURR_SCOREB~fico_range_low""",
    "freddie_mac": """Loan Sequence Number=id; Monthly Reporting Period=snapshot; Current Actual UPB=out_prncp;
        Loan Age=age; Remaining Months to Legal Maturity=remaining_term; Current Interest Rate=int_rate;
        Current Deferred UPB~out_prncp; Original UPB=loan_amnt; Original Loan Term=term; Credit Score=fico_range_low;
        Property State=addr_state; Occupancy Status~loan_status; Zero Balance Removal UPB~out_prncp;
        Interest Bearing UPB~out_prncp; Delinquent Accrued Interest~total_rec_int; Number of Units~term;
        Current Loan Delinquency Status=days_past_due""",
    "esma": """CMRL3 New Underlying Exposure Identifier=id; New Obligor Identifier~id; Data Cut-Off Date=snapshot;
        Pool Addition Date~issue_d; Employment Status~loan_status; Origination Date=issue_d; Maturity Date=maturity_d;
        Original Term=term; Original Principal Balance=loan_amnt; CMRL28 Current Principal Balance=out_prncp;
        Total Credit Limit~loan_amnt; Purchase Price~int_rate; Payment Due=installment; Current Interest Rate=int_rate;
        Current Interest Rate Margin~int_rate; Interest Rate Cap~int_rate; Arrears Balance~out_prncp;
        Number Of Days In Arrears=days_past_due; Account Status=loan_status; Default Amount~out_prncp;
        Date Last In Arrears~last_pymnt_d; Cumulative Prepayments~total_pymnt; Deposit Amount~loan_amnt""",
    "zopa": """Snapshot Date=snapshot; Encrypted Loan ID=id; Encrypted Member ID~id; Disbursal date=issue_d;
        Original Loan Amount=loan_amnt; Principal Collected=total_rec_prncp; Interest Collected=total_rec_int;
        Total number of payments~age; Last payment date=last_pymnt_d; Term=term; Lending rate=int_rate;
        Latest Status=loan_status""",
    "funding_circle": """id=id; status=loan_status; credit_band=grade; term=term; loan_amount=loan_amnt;
        interest_rate=int_rate; principal_remaining=out_prncp; payments_remaining=remaining_term;
        next_repayment~snapshot; loan_accepted_date=issue_d; num_loan_parts~age; year_incorporated~issue_d""",
    "peerberry": """Date of purchase~issue_d; Loan ID=id; Interest rate=int_rate; Invested amount=invested;
        Estimated final payment date~maturity_d; Estimated next payment (principal)~installment;
        Remaining term=remaining_term; Received payments=total_pymnt; Last received payment date=last_pymnt_d;
        Remaining principal=out_prncp; Status=loan_status""",
    "marketplace_abs": """Loan ID=id; Origination Date=issue_d; Original Principal Balance=loan_amnt;
        Origination Fee~installment; Interest Rate=int_rate; APR~int_rate; Original Term (Months)=term;
        Remaining Term (Months)=remaining_term; Current Balance=out_prncp; Accrued Interest~total_rec_int;
        Servicing Fee Rate~int_rate; Days Past Due=days_past_due; Max Days Past Due~days_past_due;
        Original FICO=fico_range_low; Current FICO~fico_range_low; Delinquent Amount~installment;
        Total Current Balance~out_prncp; Previous Loan Status~loan_status""",
    "sba": """AsOfDate=snapshot; BorrState=addr_state; BankState~addr_state; GrossApproval=loan_amnt;
        SBAGuaranteedApproval~loan_amnt; ApprovalDate=issue_d?; FirstDisbursementDate~issue_d;
        InitialInterestRate=int_rate; TermInMonths=term; LoanStatus=loan_status; RevolverStatus~loan_status;
        GrossChargeOffAmount~out_prncp; JobsSupported~age""",
    "kiva": """id=id; funded_amount=funded_amnt; loan_amount=loan_amnt; partner_id~id; posted_time~issue_d;
        term_in_months=term; lender_count~age; lender_term~term; currency_exchange_loss_amount~int_rate""",
    "india": """LAN~id; Sanctioned Amount=loan_amnt; Disbursed Amount=funded_amnt; Rate of Interest=int_rate;
        Tenure=term; EMI=installment; Disbursal Date=issue_d; Principal Outstanding=out_prncp; DPD=days_past_due;
        Customer Age~age; Asset Cost~loan_amnt""",
    "german": """Vertragsnummer=id; Darlehensbetrag=loan_amnt; Zinssatz=int_rate; Laufzeit (Monate)=term;
        Restlaufzeit=remaining_term; Monatsrate=installment; Restschuld=out_prncp; Auszahlungsdatum=issue_d;
        Alter~age; Status=loan_status""",
    "spanish": """ID Préstamo=id; Importe del préstamo=loan_amnt; Tipo de interés=int_rate; TAE~int_rate;
        Plazo (meses)=term; Cuota mensual=installment; Saldo pendiente=out_prncp; Fecha de concesión=issue_d;
        Tipo de préstamo~int_rate;
        Edad~age; Días de atraso=days_past_due; Estado civil~loan_status; Estado=loan_status""",
    "french": """Numéro du prêt=id; Montant du prêt=loan_amnt; Taux d'intérêt=int_rate; Durée (mois)=term;
        Mensualité=installment; Capital restant dû=out_prncp; Date d'octroi=issue_d; Jours de retard=days_past_due;
        Taux d'endettement~int_rate; Statut=loan_status""",
}


@pytest.fixture(scope="module")
def fields():
    generator, row_count = np.random.default_rng(0), 120
    amount, rate = 100.0 * generator.integers(10, 300, row_count), generator.uniform(5, 25, row_count).round(2)
    term, age = generator.choice([36, 48, 60], row_count), generator.integers(1, 30, row_count)
    installment = (amount * compute_installment(rate / 100, term)).round(2)
    balance = (amount * compute_scheduled_balance(rate / 100, term, age)).round(2)
    issue_month, snapshot = np.datetime64("2024-06") - age.astype("timedelta64[M]"), np.full(row_count, "2024-06-30")
    return {
        "id": [f"L{index}" for index in range(row_count)],
        **dict.fromkeys(["loan_amnt", "funded_amnt", "invested"], amount),
        "int_rate": rate,
        "term": term,
        "age": age,
        "remaining_term": term - age,
        "installment": installment,
        "out_prncp": balance,
        "total_pymnt": (installment * age).round(2),
        "total_rec_prncp": (amount - balance).round(2),
        "total_rec_int": (installment * age - amount + balance).round(2),
        "issue_d": issue_month.astype(str),
        "maturity_d": (issue_month + term.astype("timedelta64[M]")).astype(str),
        **dict.fromkeys(["snapshot", "last_pymnt_d"], snapshot),
        "loan_status": np.full(row_count, "Current"),
        "days_past_due": generator.choice([0, 0, 0, 0, 20, 45], row_count),
        "grade": np.array(list("ABCDE"))[((rate - 5) // 4.01).astype(int)],
        "addr_state": generator.choice(["CO", "OK", "TX"], row_count),
        "fico_range_low": generator.integers(620, 820, row_count),
        "borrower_age": generator.integers(18, 70, row_count),
    }


@pytest.mark.parametrize("header", HEADERS.values(), ids=HEADERS)
def test_named_fields_are_found_and_decoys_are_not(fields, header, tmp_path):
    entries = [entry.strip() for entry in header.split(";")]
    sources = dict(entry.replace("~", "=").split("=") for entry in entries)
    tape = pd.DataFrame({name: fields[source.rstrip("?")] for name, source in sources.items()})
    lender = lc.propose_mapping(write_csv(tape, tmp_path)).lender
    proposed = {f"{lender.get_column_name(name)}={name}" for name in lender.columns}
    assert proposed - {entry.rstrip("?") for entry in entries} == set()
    assert {entry for entry in entries if "=" in entry and not entry.endswith("?")} - proposed == set()
    if "int_rate" in lender.columns:
        assert lc.check_mapping(write_csv(tape, tmp_path), lender).loans == len(tape)


def test_wide_tape_maps_only_loan_columns(fields, tmp_path):
    generator = np.random.default_rng(0)
    columns = {f"Attribute{index}Amount": generator.integers(1, 99, 120) for index in range(1_990)}
    columns |= {"Loan Amount": fields["loan_amnt"], "Rate": fields["int_rate"], "Term": fields["term"]}
    file = write_csv(pd.DataFrame(columns), tmp_path)
    assert set(lc.propose_mapping(file).lender.columns) == {"loan_amnt", "int_rate", "term"}

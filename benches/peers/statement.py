"""statement.py ROWS > file.csv: a seeded two-year CLP bank statement."""

import datetime
import random
import sys

SHOPS: list[str] = [
    "SUPERMERCADO LIDER", "JUMBO", "COPEC", "FARMACIA CRUZ VERDE", "UBER", "ENEL", "ENTEL", "SODIMAC", "CAFÉ ÑUÑOA", "NETFLIX",
]
NAMES: list[str] = [
    f"{given} {family}"
    for given in ("MARÍA", "JOSÉ", "CAMILA", "DIEGO", "ANA")
    for family in ("MUÑOZ", "PÉREZ", "ROJAS", "SOTO", "DÍAZ")
]


def main(rows: int) -> None:
    random.seed(1)
    balance = 50_000_000
    print("Fecha,Glosa,Contraparte,Referencia,Monto,Saldo")
    for i in range(rows):
        if random.random() < 0.2:
            who = random.choice(NAMES)
            text, amount = f"TRANSFERENCIA DE {who}", int(random.lognormvariate(11.4, 1)) + 1
        else:
            who = random.choice(SHOPS)
            text, amount = f"COMPRA {who} LOCAL {random.randrange(200)}", -int(random.lognormvariate(10, 1)) - 1
        balance += amount
        date = datetime.date(2024, 1, 1) + datetime.timedelta(i * 730 // rows)
        print(f"{date},{text},{who},REF{i:08},{amount},{balance}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
